"""Linear discriminant analysis, and the class statistics that it shares with PLDA."""
