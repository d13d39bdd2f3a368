import numpy as np
import pandas as pd
import pytest

from diagnosis.planted_errors import HALL, generate_room_table
from kaldi_mtd import Finding, InputError, diagnose_table


@pytest.fixture
def frame():
    return generate_room_table(seed=0, hall_effect=0.3)


def diagnose_errors(frame, **options):
    return diagnose_table(frame, "word_errors", out_of="words", **options)


def test_diagnose_table_intervals_cover_true_rate_of_new_speakers():
    true_rate = 0.45
    findings = []
    for seed in range(60):
        table = generate_room_table(seed, hall_effect=0.3)
        findings.append(diagnose_errors(table, groups=["Speaker"], attributes=["room"]).findings[0])

    assert sum(finding.low < true_rate < finding.high for finding in findings) >= 53
    assert max(finding.high - finding.low for finding in findings) < 0.1


def test_diagnose_table_finds_planted_cause_with_default_groups(frame):
    diagnosis = diagnose_errors(frame)

    finding = diagnosis.findings[0]
    assert isinstance(finding, Finding)
    assert finding.rule == f"room is {HALL}"
    assert finding.errors == frame.loc[frame["room"] == HALL, "word_errors"].sum()
    assert diagnosis.summary == finding.text
    assert diagnosis.groups == ["utt", "Speaker"]


def test_diagnose_table_excludes_columns_named_like_errors(frame):
    diagnosis = diagnose_errors(frame.assign(wer=frame["word_errors"] / 20, words_per_second=frame.index % 3))

    assert diagnosis.candidate_attributes == ["room", "words_per_second"]
    assert diagnosis.notes == ["'wer' is left out: its name implies that it is derived from the errors."]


def test_diagnose_table_excludes_ignored_columns(frame):
    assert diagnose_errors(frame, ignore=["room"]).findings == []


def test_diagnose_table_treats_nominal_numbers_as_labels(frame):
    frame["room"] = np.where(frame["room"] == HALL, 7, 3)
    original = frame.copy()

    diagnosis = diagnose_errors(frame, nominal=["room"])

    assert diagnosis.findings[0].rule == "room is 7"
    pd.testing.assert_frame_equal(frame, original)


def test_diagnose_table_accepts_one_group_as_string(frame):
    assert diagnose_errors(frame, groups="Speaker").groups == ["Speaker"]


def test_diagnose_table_numbers_examples_from_one_whatever_the_index():
    table = pd.DataFrame({0: ["a"] * 30 + ["b"] * 30, "error": [1] * 30 + [0] * 30}, index=["same"] * 60)

    finding = diagnose_table(table, "error").findings[0]

    assert finding.rule == "0 is a"
    assert finding.examples == ["1", "2", "3"]


def test_diagnose_table_keeps_ids_that_are_not_utf8(frame):
    frame["utt"] = pd.Series([f"caf\udce9-{index}" for index in frame.index], dtype=object)
    assert diagnose_errors(frame).findings[0].examples[0].startswith("caf\udce9-")


def test_diagnose_table_skips_cross_validation_of_single_row():
    assert diagnose_table(pd.DataFrame({"error": [1], "snr": [0]}), "error").reliability.held_out_by is None


@pytest.mark.parametrize("parameter", ["groups", "attributes", "ignore", "nominal"])
def test_diagnose_table_rejects_unknown_column(frame, parameter):
    with pytest.raises(InputError, match=f"{parameter}: no column 'absent'"):
        diagnose_errors(frame, **{parameter: ["absent"]})
