"""Joining a data directory's tables and users' tables into per-utterance metadata."""

import pytest

import tiny
from kaldi_mtd import InputError
from kaldi_mtd.corpus.metadata import build_metadata_table
from kaldi_mtd.io.shell import ShellContext

UTTERANCE_IDS = ["u1", "u2"]


@pytest.fixture
def data_directory(tmp_path):
    tiny.write(tmp_path / "set/utt2spk", ["u1 ann", "u2 bob"])
    return tmp_path / "set"


@pytest.mark.parametrize(
    ("tables", "condition_columns", "expected"),
    [
        ({}, [], ["all", "all"]),
        ({"utt2noise": "u1 rain", "utt2snr": "u1 5"}, [], ["rain 5", "clean"]),
        ({"utt2condition": "u1 far", "utt2snr": "u1 5"}, [], ["far", "unknown"]),
        ({"spk2gender": "bob m", "utt2snr": "u1 5"}, ["GENDER"], ["unknown", "m"]),
    ],
)
def test_metadata_names_conditions(data_directory, tables, condition_columns, expected):
    for name, line in tables.items():
        tiny.write(data_directory / name, [line])
    metadata = build_metadata_table(UTTERANCE_IDS, data_directory, condition_columns=condition_columns)
    assert metadata.table["condition"].tolist() == expected


def test_metadata_rejects_unknown_condition_column(data_directory):
    with pytest.raises(InputError, match="--condition-by: there is no column room"):
        build_metadata_table(UTTERANCE_IDS, data_directory, condition_columns=["room"])


def test_metadata_reports_table_that_matches_no_utterance(data_directory):
    tiny.write(data_directory / "utt2room", ["u9 hall"])
    assert build_metadata_table(UTTERANCE_IDS, data_directory).unmatched_files == [data_directory / "utt2room"]


def test_metadata_resolves_extra_tables_in_context(data_directory, tmp_path):
    tiny.write(tmp_path / "speakers.csv", ["speaker,age", "bob,9", "ann,7"])
    tiny.write(tmp_path / "utt2gain", ["u1 0.5", "u2 2"])
    metadata = build_metadata_table(
        UTTERANCE_IDS, data_directory, extra_tables=["speakers.csv", "ark:utt2gain"], context=ShellContext(tmp_path)
    )
    assert metadata.table[["age", "gain"]].values.tolist() == [[7, 0.5], [9, 2]]
