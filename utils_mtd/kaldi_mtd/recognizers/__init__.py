"""The sources of posteriors, behind one protocol."""
