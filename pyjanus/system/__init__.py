"""A trained system as a whole: saved, loaded and put to work."""
