"""File formats: Kaldi tables and text files, Lhotse manifests, TSV and CSV."""
