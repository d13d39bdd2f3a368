"""Error counts, transcript formats and the recipes' scoring layouts."""
