"""Giving a sub-object a name of its own."""

from pyjanus.tcl.interpreter import Interpreter


def name_object(janus: Interpreter, name: str, path: str) -> str:
    """Make the object at an access path a command of that name too, and return the name. It is not copied."""
    janus[name] = janus[path]
    return name
