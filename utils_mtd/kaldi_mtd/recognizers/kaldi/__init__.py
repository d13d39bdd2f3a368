"""Kaldi's acoustic models, features and lattices."""
