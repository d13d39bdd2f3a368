"""Finds the decodes, data, models and logs of a recipe."""
