"""Acoustic models: codebooks, distributions, senones, topologies and trees."""
