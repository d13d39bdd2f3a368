import json

import msgspec
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.trees.records import read_diagnosis
from support import ROOT

STORED_TREE = ROOT / "tests/stored/tree-v1.json"


def test_diagnosis_round_trips_stored_version_1():
    assert msgspec.to_builtins(read_diagnosis(STORED_TREE)) == json.loads(STORED_TREE.read_text())


def test_finding_str_is_its_text():
    finding = read_diagnosis(STORED_TREE).findings[0]
    assert str(finding) == finding.text


def test_finding_repr_has_rule_and_rates():
    finding = read_diagnosis(STORED_TREE).findings[1]
    assert repr(finding) == "<Finding snr <= 15: 43.2% [37.0, 50.0] of 264 in class '1', 8.6% elsewhere>"


@pytest.mark.parametrize("change", [{"version": 2}, {"format": "kaldi-mtd-confusions"}, {"findings": None}])
def test_read_diagnosis_rejects_other_content(tmp_path, change):
    path = tmp_path / "tree.json"
    path.write_text(json.dumps(json.loads(STORED_TREE.read_text()) | change))
    with pytest.raises(InputError, match=r"tree\.json: not a stored Diagnosis"):
        read_diagnosis(path)
