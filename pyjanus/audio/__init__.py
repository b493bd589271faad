"""Audio files, and samples on the 16-bit scale."""
