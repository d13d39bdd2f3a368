"""Correlations and bootstrap intervals."""
