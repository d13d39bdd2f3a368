"""Kaldi data directories and Lhotse manifests: utterances, metadata and shards."""
