"""Janus's database of utterance records."""
