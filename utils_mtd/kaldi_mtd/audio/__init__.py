"""Audio loading and augmentations."""
