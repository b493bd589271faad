"""Trainers beyond EM: samples for k-means, tree growing, MLLT; and a trained system as a whole."""
