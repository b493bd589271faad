"""Trainers beyond EM, and the pass over the training data."""
