import numpy as np

from kaldi_mtd.diagnosis.events import NO_TOKEN, align_transcripts
from kaldi_mtd.scoring.error_counts import count_errors, sum_error_counts


def generate_transcripts(generator):
    return {str(index): list(generator.choice(list("abc"), generator.integers(6))) for index in range(300)}


def test_align_transcripts_splits_errors_as_count_errors_does():
    generator = np.random.default_rng(0)
    references = generate_transcripts(generator)
    hypotheses = generate_transcripts(generator)

    events = align_transcripts(references, hypotheses)

    expected = sum_error_counts(count_errors(references, hypotheses).values())
    event_counts = events["kind"].value_counts()
    assert event_counts["insertion"] == expected.insertions
    assert event_counts["deletion"] == expected.deletions
    assert event_counts["substitution"] == expected.substitutions
    assert events["error"].sum() == expected.errors


def test_align_transcripts_gives_insertion_index_of_preceding_token():
    events = align_transcripts({"u": ["a", "b", "c"]}, {"u": ["x", "a", "b", "y", "c"]})

    assert events["index"].tolist() == [0, 0, 1, 1, 2]
    assert events["reference_token"].tolist() == [NO_TOKEN, "a", "b", NO_TOKEN, "c"]
