"""Pictures of arrays and names. They need the `plot` extra, which is imported on first use."""
