"""Kaldi's archives, tables and lists."""
