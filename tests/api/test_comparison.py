import re

import pytest

from diagnosis.planted_errors import UTTERANCE_COUNT, write_scoring_directory
from kaldi_mtd import InputError, SetResult, compare_decodes


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """Two decodes, to read only: gmm fails at a low SNR, and tdnn at a high one."""
    root = tmp_path_factory.mktemp("recipe")
    write_scoring_directory(root / "gmm/scoring_mtd")
    write_scoring_directory(root / "tdnn/scoring_mtd", failing_snr=20)
    for extension in ("ref", "hyp"):  # tdnn is scored against other pronunciations, and recognises the extra phone
        path = root / f"tdnn/scoring_mtd/errors/phones.{extension}"
        path.write_text(re.sub(r"(?m)^(\d+)", r"\1 HH", path.read_text()))
    return root


@pytest.fixture(scope="module")
def comparison(recipe):
    return compare_decodes(recipe / "gmm", str(recipe / "tdnn/scoring_mtd"))


def count_phone_errors(decode_directory):
    return SetResult(decode_directory / "scoring_mtd").utterances["phone_errors"].sum()


def test_compare_decodes_names_systems_by_path(comparison):
    assert comparison.names == ("gmm", "tdnn")
    assert comparison.phones.classes == ["gmm", "tdnn"]


def test_compare_decodes_preserves_difference_in_errors(recipe, comparison):
    gmm_count, tdnn_count = comparison.phones.nodes[0].counts
    assert gmm_count - tdnn_count == count_phone_errors(recipe / "gmm") - count_phone_errors(recipe / "tdnn")


def test_compare_decodes_finds_no_overall_winner(comparison):
    assert "not clearly better" in comparison.phones.summary


@pytest.mark.parametrize(("condition", "verdict"), [("snr <= 10", "tdnn beats gmm"), ("snr > 10", "gmm beats tdnn")])
def test_compare_decodes_finds_winner_per_condition(comparison, condition, verdict):
    texts = [finding.text for finding in comparison.phones.findings[:2] if condition in finding.rule]
    assert any(verdict in text for text in texts)


def test_comparison_findings_list_words_before_phones(comparison):
    assert comparison.findings == [*comparison.words.findings, *comparison.phones.findings]


def test_comparison_repr_has_summary_per_level(comparison):
    assert repr(comparison).splitlines() == [
        f"DecodeComparison of gmm and tdnn on {UTTERANCE_COUNT} utterances",
        f"  phones: {comparison.phones.summary}",
        f"  words: {comparison.words.summary}",
    ]


def test_compare_decodes_accepts_set_results_and_names(recipe):
    first = SetResult(recipe / "gmm/scoring_mtd")
    second = SetResult(recipe / "tdnn/scoring_mtd")
    assert compare_decodes(first, second, names=["a", "b"]).words.classes == ["a", "b"]


def test_compare_decodes_has_no_diagnosis_for_identical_errors(recipe):
    comparison = compare_decodes(recipe / "gmm", recipe / "gmm")
    assert comparison.names == ("first", "second")
    assert comparison.diagnoses == []


def test_compare_decodes_excludes_utterance_with_different_reference(recipe, tmp_path):
    write_scoring_directory(tmp_path, failing_snr=20)
    reference_path = tmp_path / "errors/words.ref"
    reference_path.write_text(reference_path.read_text().replace("000 ", "000 extra ", count=1))

    comparison = compare_decodes(recipe / "gmm", tmp_path)

    assert comparison.utterance_count == UTTERANCE_COUNT - 1
    assert "1 utterances lack the same reference in both decodes, and are left out." in comparison.notes


@pytest.mark.parametrize("names", ["ab", ["a"], ["a", "b", "c"], ["a", "a"]])
def test_compare_decodes_rejects_invalid_names(recipe, names):
    with pytest.raises(InputError, match="names must be two"):
        compare_decodes(recipe / "gmm", recipe / "tdnn", names=names)


def test_compare_decodes_rejects_unscored_directory(recipe, tmp_path):
    with pytest.raises(InputError, match="no scored errors here; run run.sh through stage 5"):
        compare_decodes(recipe / "gmm", tmp_path)
