"""Phones, tags and pronunciations."""
