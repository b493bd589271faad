"""Reading and writing files: text, Janus's binary primitives, and our own stored formats."""
