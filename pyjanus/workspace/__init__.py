"""Making a workspace from a corpus."""
