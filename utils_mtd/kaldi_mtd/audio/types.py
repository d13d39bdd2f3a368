"""Every implementation of Augmentation, as the tagged union that task files store."""

from kaldi_mtd.audio.noise import AdditiveNoise

type AnyAugmentation = AdditiveNoise
