"""One module per stage of run.sh."""
