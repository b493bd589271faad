"""Fitting features and models to one speaker: VTLN, fMLLR and MLLR."""
