"""Speakers and metadata of Kaldi data directories."""

import tiny
from kaldi_mtd.io.data_directory import list_metadata_files, list_table_files, read_original_speakers


def test_original_speakers_are_merged_when_originals_are_missing(tmp_path):
    tiny.write(tmp_path / "set/utt2spk", ["a1 x-0", "a2 x-5", "b2 x-5", "b3 x-9", "c1 y-0"])
    tiny.write(tmp_path / "set/utt2uniq", ["a1 a", "a2 a", "b2 b", "b3 b", "c1 c"])
    assert list(read_original_speakers(tmp_path / "set").values()) == ["x-0"] * 4 + ["y-0"]


def test_original_speakers_are_read_from_search_directories_only(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data_directory = tmp_path / "exp/noisy"
    tiny.write(data_directory / "utt2spk", ["a1 ann-rain"])
    tiny.write(data_directory / "utt2uniq", ["a1 a"])
    tiny.write(tmp_path / "data/clean/utt2spk", ["a ann"])
    assert read_original_speakers(data_directory) == {"a1": "ann-rain"}
    assert read_original_speakers(data_directory, [tmp_path / "data"]) == {"a1": "ann"}
    assert tmp_path / "data/clean/utt2spk" in list_table_files(data_directory, [tmp_path / "data"])


def test_list_metadata_files_excludes_structural_tables_and_backups(tmp_path):
    for name in ("utt2spk", "spk2utt", "utt2dur", "utt2snr", "utt2snr.bak", "spk2age", "text"):
        (tmp_path / name).touch()
    assert list_metadata_files(tmp_path) == [tmp_path / "utt2snr", tmp_path / "spk2age"]
