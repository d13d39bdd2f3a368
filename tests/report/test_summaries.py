"""What is derived from stage summaries alone: the baseline of a decode, and the table of results."""

import pytest

from kaldi_mtd import InputError, load_results
from kaldi_mtd.io.records import write_record
from kaldi_mtd.io.text import write_map
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.report.baseline import select_baseline
from kaldi_mtd.report.terminal import format_results_html, format_results_table
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.summaries import (
    DESCRIPTION_NAME,
    CorrelationSummary,
    ErrorSummary,
    ErrorTotals,
    MeasureSummary,
    SetDescription,
    SourceMetrics,
)
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.token_type import TokenType


def write_result(recipe, name, error_count, *, data="test", audio="clean.wav", text="a b", token_type=TokenType.WORD):
    directory = recipe / name / "scoring_mtd"
    description = SetDescription(
        name=name,
        recipe_root="../..",
        data_directory=f"data/{data}",
        model_directory=name,
        model_output_directory=f"{name}/mtd",
        token_type=token_type,
        is_scored=True,
    )
    write_record(directory / DESCRIPTION_NAME, description)
    write_map(recipe / "data" / data / "wav.scp", {"utt1": audio})
    write_map(directory / "errors/words.ref", {"utt1": text})
    ErrorSummary(words=ErrorTotals(token_type.rate_label, ErrorCounts(100, deletions=error_count))).write(directory)
    CorrelationSummary(measure_columns=(), metadata_columns=()).write(directory)
    return SetResult(directory)


def test_baseline_is_best_other_decode_of_same_audio(tmp_path):
    mono = write_result(tmp_path, "mono", 50)
    tri = write_result(tmp_path, "tri", 30)
    tdnn = write_result(tmp_path, "tdnn", 20, data="test_hires")
    enhanced = write_result(tmp_path, "enhanced", 10, data="test_enhanced", audio="enhanced.wav")
    dev = write_result(tmp_path, "dev", 5, data="dev", text="c d")
    characters = write_result(tmp_path, "characters", 1, token_type=TokenType.CHARACTER)
    results = [mono, tri, tdnn, enhanced, dev, characters]
    assert [select_baseline(result, results) for result in results] == [tdnn, tdnn, tri, None, None, None]


def test_results_table_marks_character_rates_and_feature_mu(tmp_path):
    directory = write_result(tmp_path, "tri", 25, token_type=TokenType.CHARACTER).directory
    metrics = {MeasureSource.FEATURES: SourceMetrics(mu=40.0, mu_train=50.0, degradation=0.2)}
    MeasureSummary(utterance_count=1, metrics=metrics, settings={}).write(directory)
    assert format_results_table([SetResult(directory)]).splitlines() == [
        "decode        %WER  %PER     mu  %degr  %predicted  top finding",
        "tri     25.00(CER)     -  40.0*  20.00           -  -",
        "degr: the fall of mu from training; * from features, not posteriors",
    ]


def test_results_table_escapes_names(tmp_path):
    results = [write_result(tmp_path, "<b>\x1b", 25)]
    assert format_results_table(results).splitlines()[1].startswith("<b>\ufffd ")
    assert "<td>&lt;b&gt;\ufffd</td>" in format_results_html(results)


def test_load_results_rejects_directory_without_results(tmp_path):
    with pytest.raises(InputError, match="no results found"):
        load_results(tmp_path)


def test_load_results_rejects_two_sets_with_one_name(tmp_path):
    write_result(tmp_path / "first", "tri", 30)
    write_result(tmp_path / "second", "tri", 20)
    with pytest.raises(InputError, match="have results for tri"):
        load_results(tmp_path)
