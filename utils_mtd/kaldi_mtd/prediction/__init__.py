"""Calibration, cross-validation, prediction intervals and triage."""
