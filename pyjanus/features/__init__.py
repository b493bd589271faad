"""FeatureSet and its signal processing."""
