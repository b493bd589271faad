"""What a corpus consists of: databases, audio, labels and tables."""
