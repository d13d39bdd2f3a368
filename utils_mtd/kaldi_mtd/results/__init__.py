"""What the stages write to a scoring_mtd directory, as typed records."""
