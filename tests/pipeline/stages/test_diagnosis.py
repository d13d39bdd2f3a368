"""Stage 6, on scoring_mtd directories whose errors have known causes."""

import json

import numpy as np
import pandas as pd
import pytest

from diagnosis.planted_errors import FRICATIVES, PHONES, write_scoring_directory
from kaldi_mtd import load_tree
from kaldi_mtd.diagnosis.records import read_confusion_view
from kaldi_mtd.io.shell import PROCESS_CONTEXT
from kaldi_mtd.io.tables import write_table
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.stages.diagnosis import DiagnosisTask
from kaldi_mtd.results import scored
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.summaries import ErrorSummary, ErrorTotals
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.trees.records import read_diagnosis

PLANTED_CONDITIONS = ["phone_class is fricative", "snr <= 10"]


def run_task(directory, phone_classes=None):
    task = DiagnosisTask(output_directory=directory, criterion="mml", phone_classes=phone_classes)
    cache = TaskCache(PROCESS_CONTEXT)
    cache.execute_task(task, cache.compute_key(task))


def write_phone_classes(path):
    path.write_text("".join(f"{phone} {'hiss' if phone in FRICATIVES else 'other'}\n" for phone in PHONES))
    return path


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A diagnosed scoring_mtd directory, to read only."""
    path = tmp_path_factory.mktemp("scoring_mtd")
    write_scoring_directory(path)
    run_task(path)
    return path


@pytest.fixture(scope="module")
def utterances(directory):
    return SetResult(directory).utterances


@pytest.fixture(scope="module")
def phone_diagnosis(directory):
    return read_diagnosis(directory / "tree_phones.json")


def test_phone_view_ranks_planted_cause_first(phone_diagnosis):
    finding = phone_diagnosis.findings[0]
    assert sorted(finding.rule.split(" and ")) == PLANTED_CONDITIONS
    assert finding.rest.high < finding.low
    assert finding.low < finding.rate < finding.high


def test_phone_view_lists_utterances_of_planted_cause(phone_diagnosis, utterances):
    finding = phone_diagnosis.findings[0]
    leaf = phone_diagnosis.nodes[finding.node]
    assert len(set(leaf.utterances)) == leaf.n_utterances
    assert leaf.n_utterances > 100
    assert set(finding.examples) < set(utterances.loc[utterances["snr"] == 0, "utt"])


def test_views_count_every_error(directory, phone_diagnosis, utterances):
    phone_error_count = utterances["phone_errors"].sum()
    finding = phone_diagnosis.findings[0]
    confusions = np.array(read_confusion_view(directory / "tree_confusion.json").matrix.counts)
    assert phone_diagnosis.nodes[0].counts[1] == phone_error_count
    assert round(finding.errors / finding.share) == phone_error_count
    assert confusions.sum() - confusions.trace() == phone_error_count
    assert load_tree(directory / "tree_words.json").root.counts[1] == utterances["word_errors"].sum()


def test_phone_view_considers_token_and_utterance_attributes(phone_diagnosis):
    expected = {"position_in_word", "word_train_count", "speaker", "kind_of_utterance"}
    assert expected < set(phone_diagnosis.candidate_attributes)


def test_phone_view_excludes_identifiers_and_outcomes(phone_diagnosis):
    excluded = {"score", "wav", "phone_errors", "utt", "hypothesis_token", "kind", "error"}
    assert excluded.isdisjoint(phone_diagnosis.candidate_attributes)


def test_phone_view_beats_baseline_on_held_out_speakers(phone_diagnosis):
    assert phone_diagnosis.reliability.held_out_by == "speaker"
    assert phone_diagnosis.reliability.beats_baseline is True


def test_error_type_view_has_three_classes(directory):
    assert read_diagnosis(directory / "tree_kinds.json").classes == ["deletion", "insertion", "substitution"]


def test_confusion_view_has_tree_per_condition(directory):
    view = read_confusion_view(directory / "tree_confusion.json")
    assert [diagnosis.title for diagnosis in view.conditions] == ["0", "20"]


def test_confusion_view_keeps_stored_keys(directory):
    stored = json.loads((directory / "tree_confusion.json").read_text())
    assert stored.keys() == {
        "format",
        "version",
        "view",
        "notes",
        "title",
        "summary",
        "commonest",
        "matrix",
        "conditions",
    }
    assert stored["commonest"][0].keys() == {"spoken", "recognised", "count"}


def test_summary_has_finding_line_per_level(directory, phone_diagnosis):
    word_diagnosis = read_diagnosis(directory / "tree_words.json")
    assert SetResult(directory).diagnosis_summary.lines == (
        f"%FINDING phones: {phone_diagnosis.findings[0].text}",
        f"%FINDING words: {word_diagnosis.findings[0].text}",
    )


def test_summary_warns_of_excluded_metadata(directory):
    warnings = SetResult(directory).diagnosis_summary.warnings
    assert [warning.split()[0] for warning in warnings] == ["'score'", "'wav'"]


def test_without_mu_view_finds_cause_that_mu_masks(tmp_path):
    utterances = write_scoring_directory(tmp_path)
    write_table(utterances.assign(mu_post=400 - 20 * utterances["phone_errors"]), tmp_path / "per_utt.tsv")

    run_task(tmp_path)

    assert "mu_post" in read_diagnosis(tmp_path / "tree_phones.json").attributes
    finding = read_diagnosis(tmp_path / "tree_without_mu.json").findings[0]
    assert sorted(finding.rule.split(" and ")) == PLANTED_CONDITIONS
    assert f"%FINDING without mu: {finding.text}" in SetResult(tmp_path).diagnosis_summary.lines


@pytest.mark.parametrize(("level", "expected_condition"), [("words", "word is"), ("phones", "phone_class is hiss")])
def test_task_diagnoses_sample_of_single_level(tmp_path, monkeypatch, level, expected_condition):
    monkeypatch.setattr(scored, "MAX_TOKENS", 1200)
    write_scoring_directory(tmp_path, [level], word_prefix="")

    run_task(tmp_path, write_phone_classes(tmp_path / "classes"))

    assert {path.stem for path in tmp_path.glob("tree_*")} == {f"tree_{level}", "tree_kinds", "tree_confusion"}
    text = (tmp_path / f"tree_{level}.txt").read_text()
    assert "of the 240 scored utterances" in text
    assert expected_condition in text
    assert "word_letters" not in text  # the words are integer ids


def test_task_removes_view_of_level_that_is_no_longer_scored(tmp_path):
    write_scoring_directory(tmp_path)
    run_task(tmp_path)
    (tmp_path / "errors/phones.ref").unlink()

    run_task(tmp_path)

    assert {path.stem for path in tmp_path.glob("tree_*")} == {"tree_words", "tree_kinds", "tree_confusion"}


def test_task_labels_characters_of_set_scored_by_character(tmp_path):
    write_scoring_directory(tmp_path, ["words"])
    ErrorSummary(words=ErrorTotals("CER", ErrorCounts())).write(tmp_path)

    run_task(tmp_path)

    assert SetResult(tmp_path).diagnosis_summary.lines[0].startswith("%FINDING characters: ")


@pytest.mark.parametrize("id_prefix", ["caf\udce9-", 'quote"-'], ids=["latin-1", "quotation-mark"])
def test_task_keeps_unusual_utterance_ids(tmp_path, id_prefix):
    write_scoring_directory(tmp_path, id_prefix=id_prefix)

    run_task(tmp_path)

    diagnosis = read_diagnosis(tmp_path / "tree_phones.json")
    assert diagnosis.findings[0].examples[0].startswith(id_prefix)
    assert "position_in_word" in diagnosis.candidate_attributes  # the phone timings were matched by id


@pytest.mark.parametrize("name", ["classes", "per_utt.tsv", "errors/words.hyp", "errors/ref_phones.tsv"])
def test_cache_key_changes_with_input(tmp_path, name):
    write_scoring_directory(tmp_path)
    phone_classes = write_phone_classes(tmp_path / "classes")
    task = DiagnosisTask(output_directory=tmp_path, criterion="mml", phone_classes=phone_classes)
    cache = TaskCache(PROCESS_CONTEXT)
    previous_key = cache.compute_key(task)

    (tmp_path / name).write_text("changed")

    assert cache.compute_key(task) != previous_key


@pytest.mark.parametrize(("short_phones", "is_attribute"), [("scattered", True), ("whole_utterances", False)])
def test_phone_duration_is_attribute_unless_alignments_collapsed(tmp_path, short_phones, is_attribute):
    write_scoring_directory(tmp_path)
    timings_path = tmp_path / "errors/ref_phones.tsv"
    timings = pd.read_csv(timings_path, sep="\t", dtype={"utt": str})
    is_short = timings.index % 9 == 0 if short_phones == "scattered" else timings["utt"].astype(int) % 4 == 0
    write_table(timings.assign(duration=np.where(is_short, 0.03, 0.1)), timings_path)

    run_task(tmp_path)

    attributes = read_diagnosis(tmp_path / "tree_phones.json").candidate_attributes
    assert ("phone_duration" in attributes) == is_attribute
