"""run.sh in an icefall recipe, without Kaldi on the PATH."""

import numpy as np
import pytest

import tiny
from cuts_support import FBANK, attach_posteriors, lhotse, make_audio_cut, make_log_posteriors
from support import get_environment_without_kaldi, get_summary_line, parse_error_totals, read_rows

CUT_COUNT = 12
WORDS_PER_CUT = 6
SPEAKER_COUNT = 4
PHONE_DURATION = 0.1
DECODE = "ctc/exp/greedy"


def make_alignment(words):
    item = lhotse.supervision.AlignmentItem
    alignment = {"word": [], "phone": []}
    for word in words:
        alignment["word"].append(item(word, len(alignment["phone"]) * PHONE_DURATION, 2 * PHONE_DURATION))
        for phone in tiny.WORDS[word].split():
            alignment["phone"].append(item(phone, len(alignment["phone"]) * PHONE_DURATION, PHONE_DURATION))
    return alignment


def write_manifest(recipe, name, random, *, with_alignments):
    """Write a set's cuts, each with features, posteriors and one supervision, and return them."""
    cuts = []
    with lhotse.NumpyFilesWriter(recipe / f"data/fbank/{name}") as writer:
        for index in range(CUT_COUNT):
            words = random.choice(list(tiny.WORDS), WORDS_PER_CUT).tolist()
            cut = make_audio_cut(recipe, f"{name}{index}-0", seed=index, words=words)
            supervision = lhotse.SupervisionSegment(
                id=f"{name}{index}",
                recording_id=cut.recording_id,
                start=0,
                duration=cut.duration,
                text=" ".join(words),
                speaker=f"s {index % SPEAKER_COUNT}",
                gender="fm"[index % 2],
                custom={"room": "a\tb\nc"},
                alignment=make_alignment(words) if with_alignments else None,
            )
            cut.supervisions = [supervision]
            cut = cut.compute_and_store_features(FBANK, writer)
            cuts.append(attach_posteriors(cut, writer, make_log_posteriors(cut)))
    lhotse.CutSet.from_cuts(cuts).to_file(recipe / f"data/fbank/toy_cuts_{name}.jsonl.gz")
    return cuts


def write_recogs(recipe, cuts, *, key_by_cut):
    """Each hypothesis lacks 0, 1 or 2 initial words and ends in the unknown-token glyph. Return the deletion count."""
    lines = []
    deletion_count = 0
    for index, cut in enumerate(cuts):
        key = cut.id if key_by_cut else cut.supervisions[0].id
        reference = cut.supervisions[0].text.split()
        hypothesis = [*reference[index % 3 :], "⁇"]
        deletion_count += index % 3
        lines += [f"{key}:\tref={reference}", f"{key}:\thyp={hypothesis}", f"{key}:\ttimestamp_hyp=[0.1]"]
    tiny.write(recipe / DECODE / "recogs-test-epoch-1.txt", lines)
    return deletion_count


@pytest.mark.parametrize(
    ("phone_source", "key_by_cut", "options"),
    [
        ("alignments", False, ["--stop-stage", 5, "--nj", 1]),
        ("lexicon", True, ["--stop-stage", 5, "--nj", 2]),
        (None, False, ["--stop-stage", 8, "--nj", 1]),
    ],
)
def test_icefall_recipe_is_analysed_without_kaldi(tmp_path, run_sh, phone_source, key_by_cut, options):
    random = np.random.default_rng(0)
    (tmp_path / "data/fbank").mkdir(parents=True)
    write_manifest(tmp_path, "train", random, with_alignments=phone_source == "alignments")
    test_cuts = write_manifest(tmp_path, "test", random, with_alignments=phone_source == "alignments")
    deletion_count = write_recogs(tmp_path, test_cuts, key_by_cut=key_by_cut)
    if phone_source is not None:
        lexicon_lines = [f"{word} {phones}" for word, phones in tiny.WORDS.items()]
        tiny.write(tmp_path / "data/lang_phone/lexicon.txt", lexicon_lines)

    run_sh(tmp_path, *options, env=get_environment_without_kaldi())

    output_directory = tmp_path / DECODE / "scoring_mtd"
    expected_totals = (CUT_COUNT + deletion_count, CUT_COUNT * WORDS_PER_CUT, CUT_COUNT, deletion_count, 0)
    assert parse_error_totals(get_summary_line(output_directory, "WER")) == expected_totals
    rows = read_rows(output_directory / "per_utt.tsv")
    assert rows.index[0] == "test0-0"
    assert rows["degradation_post"].notna().all()
    assert rows["speaker"].nunique() == SPEAKER_COUNT
    assert set(rows["room"]) == {"a b c"}
    assert rows["per"].notna().all() == (phone_source is not None)
    if phone_source == "alignments":
        reference_phones = read_rows(output_directory / "errors/ref_phones.tsv")
        assert set(reference_phones["duration"]) == {PHONE_DURATION}
        assert set(reference_phones["word_index"]) == set(range(WORDS_PER_CUT))
