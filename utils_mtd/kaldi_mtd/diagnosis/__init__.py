"""Speech-specific diagnosis: error events, their attributes, the views of a scored set, and comparison of two."""
