"""Matrices and vectors, and the linear algebra on them."""
