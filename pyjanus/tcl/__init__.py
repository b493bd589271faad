"""The only package that knows the Tcl interpreter."""
