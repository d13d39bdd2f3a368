import math
import os

import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.lattice import ConfusionBin, LatticeMeasure, read_lattice_measures
from support import get_environment_without_kaldi


def test_lattice_measure_averages_over_recognized_words():
    network = [ConfusionBin([7], [1.0]), ConfusionBin([0, 3], [0.75, 0.25]), ConfusionBin([4, 9], [0.5, 0.5])]
    entropy = math.log(2) - 0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    assert LatticeMeasure(settings={"acoustic_scale": 1}).compute(network) == {
        "confidence_lat": 0.75,
        "least_confidence_lat": 0.5,
        "risk_lat": 0.375,
        "entropy_lat": pytest.approx(entropy / 2),
        "words_lat": 2,
        "sure_words_lat": 1,
        "settings_lat": "version=1;acoustic_scale=1",
    }


def test_lattice_confidence_is_zero_without_words():
    assert LatticeMeasure().compute([ConfusionBin([0], [1.0])])["confidence_lat"] == 0


def test_read_lattice_measures_runs_in_context_directory(built_recipe):
    context = ShellContext(built_recipe, os.environ)
    rows = dict(read_lattice_measures("ark:gunzip -c exp/mono/decode_test/lat.*.gz |", context=context))
    assert len(rows) > 0
    assert rows == dict(read_lattice_measures(f"ark:gunzip -c {built_recipe}/exp/mono/decode_test/lat.*.gz |"))


def test_read_lattice_measures_requires_kaldi_in_context_environment():
    context = ShellContext(environment=get_environment_without_kaldi())
    with pytest.raises(InputError, match="not on the PATH"):
        next(read_lattice_measures("ark:lat.1", context=context))
