import pytest

from kaldi_mtd import calibrate
from synthetic_corpus import make_training_corpus


@pytest.fixture(scope="session")
def corpus():
    return make_training_corpus()


@pytest.fixture(scope="session")
def calibration(corpus):
    return calibrate(corpus.measures, corpus.errors)
