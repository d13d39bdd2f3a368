"""Selection and fusion of streams, and monitoring of long or live recordings."""
