"""What every Janus object shares: the marks that expose it to Tcl, and named sets."""
