"""Stages 4 and 5 on every scoring layout, each written by the real scorer from the tiny recipe's lattices."""

import re
import shutil

import pytest

import tiny
from support import get_summary_line, parse_error_totals, read_rows, require_dependency

DECODE = "exp/mono/decode_test"
UTTERANCE_COUNT = 64
SCORING_OPTIONS = ("--stage", 3, "--stop-stage", 5, "--posteriors", "none", "--train-data", "none", "--nj", 1)

# Removes the recipe's scoring, and defines the functions that LAYOUT_SCRIPTS use. Word 1 is <UNK>.
PRELUDE = f"""{tiny.SCORE}
dir={DECODE}
rm -rf $dir/scoring_kaldi $dir/wer_*
mkdir -p $dir/scoring
print_best_paths() {{ gunzip -c $dir/lat.*.gz | lattice-best-path --lm-scale=$1 ark:- ark,t:-; }}
append_unknown_words() {{ awk 'NR % 5 == 0 {{ $0 = $0 " 1" }} 1'; }}
map_word_ids() {{ int2sym data/lang/words.txt; }}
"""
LAYOUT_SCRIPTS = {
    "librispeech": """
        cp data/test/text $dir/scoring/test_filt.txt
        for weight in 7 17; do
          print_best_paths $weight | append_unknown_words >$dir/scoring/$weight.0.5.tra
          map_word_ids <$dir/scoring/$weight.0.5.tra | sed 's:<UNK>::g' |
            compute-wer --text --mode=present ark:$dir/scoring/test_filt.txt ark,p:- >&$dir/wer_${weight}_0.5
        done""",
    "tedlium with unknown words": """
        cp data/test/text $dir/scoring/test_filt.txt
        for weight in 7 17; do
          print_best_paths $weight | append_unknown_words | sed 3d >$dir/scoring/$weight.tra
          map_word_ids <$dir/scoring/$weight.tra |
            compute-wer --text --mode=present ark:data/test/text ark,p:- >&$dir/wer_$weight
        done""",
    "swbd": """
        sed 's/ AHM//g' data/test/text >$dir/scoring/text.filt
        print_best_paths 10 | map_word_ids | sed 's/ AHM//g' >$dir/scoring/10.0.0.txt
        compute-wer --text --mode=present ark:$dir/scoring/text.filt ark:$dir/scoring/10.0.0.txt >&$dir/wer_10_0.0""",
    "timit": r"""
        printf '%s\t%s\t%s\n' SEE SEE SAW SAW SAW SAW ME ME ME MOO MOO ME KEYS KEYS KEYS COOK COOK COOK AHM AHM sil \
          >conf/phones.60-48-39.map
        echo q >>conf/phones.60-48-39.map
        fold_phones() { sed 's/SEE/SAW/g; s/MOO/ME/g; s/AHM/sil/g'; }
        fold_phones <data/test/text >$dir/scoring/test_filt.txt
        print_best_paths 4 | sed 3d >$dir/scoring/4.tra
        map_word_ids <$dir/scoring/4.tra | fold_phones |
          compute-wer --text --mode=all ark:$dir/scoring/test_filt.txt ark:- >&$dir/wer_4""",
    "deleted hypotheses": "score $dir; rm -r $dir/scoring_kaldi",
    "characters": r"""
        split_characters() { perl -lane '$key = shift @F; print "$key ", join " ", split //, join "", @F'; }
        mkdir -p $dir/scoring_kaldi/penalty_0.0
        split_characters <data/test/text >$dir/scoring_kaldi/test_filt.chars.txt
        print_best_paths 9 | map_word_ids | split_characters >$dir/scoring_kaldi/penalty_0.0/9.chars.txt
        compute-wer --text ark:$dir/scoring_kaldi/{test_filt,penalty_0.0/9}.chars.txt >$dir/cer_9_0.0
        echo "$(grep WER $dir/cer_9_0.0) /moved/cer_9_0.0" >$dir/scoring_kaldi/best_cer""",
}


def read_totals(recipe, label="WER"):
    return parse_error_totals(get_summary_line(recipe / DECODE / "scoring_mtd", label))


def read_utterances(recipe):
    return read_rows(recipe / DECODE / "scoring_mtd/per_utt.tsv")


@pytest.mark.parametrize("layout", LAYOUT_SCRIPTS)
def test_totals_equal_best_score_of_recipe(tiny_recipe, run_sh, run_kaldi, layout):
    run_kaldi(PRELUDE + LAYOUT_SCRIPTS[layout], cwd=tiny_recipe)
    run_sh(tiny_recipe, *SCORING_OPTIONS)

    expected = min(parse_error_totals(path.read_text()) for path in (tiny_recipe / DECODE).glob("[wc]er_*"))
    assert read_totals(tiny_recipe, "CER" if layout == "characters" else "WER") == expected
    rows = read_utterances(tiny_recipe)
    assert (rows["word_errors"].sum(), rows["words"].sum()) == expected[:2]
    assert rows["per"].notna().all()


def test_stage_fails_when_totals_cannot_be_reproduced(tiny_recipe, run_sh, run_kaldi):
    run_kaldi(f"sed -i 's/ SEE/ SAW/' {DECODE}/scoring_kaldi/test_filt.txt", cwd=tiny_recipe)
    result = run_sh(tiny_recipe, *SCORING_OPTIONS, ok=False)
    assert "best_wer says %WER" in result.stderr
    assert not (tiny_recipe / DECODE / "scoring_mtd/per_utt.tsv").exists()


def test_unscored_decode_is_scored_without_ignored_words(tiny_recipe, run_sh, run_kaldi):
    script = """print_best_paths 10 | map_word_ids | sed 's/ AHM//g' |
        compute-wer --text "ark:sed 's/ AHM//g' data/test/text |" ark:-"""
    expected = parse_error_totals(run_kaldi(PRELUDE + script, cwd=tiny_recipe))
    run_sh(tiny_recipe, *SCORING_OPTIONS, "--ignore", "AHM")
    assert read_totals(tiny_recipe) == expected
    assert "ignored in scoring: AHM" in (tiny_recipe / DECODE / "scoring_mtd/summary").read_text()


def test_rerun_reflects_changed_hypotheses_and_metadata(tiny_recipe, run_sh):
    references = (tiny_recipe / "data/test/text").read_text().splitlines()
    first_id = references[0].split()[0]
    options = (*SCORING_OPTIONS, "--decode-dir", DECODE, "--hyp", "hyp.txt", "--metadata", "rooms.csv")
    for insertion_count, room in ((0, "hall"), (1, "kitchen")):
        tiny.write(tiny_recipe / "hyp.txt", [references[0] + " SEE" * insertion_count, *references[1:]])
        tiny.write(tiny_recipe / "rooms.csv", ["utt,room", f"{first_id},{room}"])
        run_sh(tiny_recipe, *options)
        rows = read_utterances(tiny_recipe)
        assert rows["word_errors"].sum() == insertion_count
        assert rows.loc[first_id, "room"] == room


def locate_utterance(utterance_id, is_segmented):
    """Return the file name and start time under which sclite sees an utterance, whose id is SPEAKER-NUMBER."""
    if not is_segmented:
        return utterance_id, 0
    return f"File_{utterance_id[:2]}", 10 * int(utterance_id[3:])


def write_sclite_reference(recipe, is_segmented):
    """Write `stm`, with an optional word in each segment. The data directory's segments are shorter than the STM's."""
    stm_lines = []
    segment_lines = []
    recording_lines = set()
    for line in (recipe / "data/test/text").read_text().splitlines():
        utterance_id, words = line.split(" ", 1)
        speaker = utterance_id[:2]
        file_name, start = locate_utterance(utterance_id, is_segmented)
        stm_lines.append(f"{file_name} A {speaker} {start} {start + 9} (UH) {words}")
        segment_lines.append(f"{utterance_id} {speaker} {start + 0.5} {start + 8}")
        recording_lines.add(f"{speaker} {file_name} A")
    tiny.write(recipe / "stm", stm_lines)
    if is_segmented:
        tiny.write(recipe / "data/test/segments", segment_lines)
        tiny.write(recipe / "data/test/reco2file_and_channel", sorted(recording_lines))


def format_ctm_lines(hypothesis_text, is_segmented):
    lines = []
    for utterance_id, *words in map(str.split, hypothesis_text.splitlines()):
        file_name, start = locate_utterance(utterance_id, is_segmented)
        lines += [f"{file_name} A {start + index / 2} 0.4 {word}" for index, word in enumerate(words)]
    return lines


def read_sclite_totals(path):
    """Return the Sum row of a .raw file, in the order of parse_error_totals."""
    sum_row = re.search(r"\| Sum .*", path.read_text())[0]
    _, length, _, substitutions, deletions, insertions, errors, _ = map(int, re.findall(r"\d+", sum_row))
    return errors, length, insertions, deletions, substitutions


@pytest.mark.parametrize(("is_segmented", "report_format"), [(True, "sgml"), (False, "sgml"), (False, "pra")])
def test_totals_equal_best_sclite_score_of_full_set(tiny_recipe, run_sh, run_kaldi, is_segmented, report_format):
    require_dependency(shutil.which("sctk"), "sclite (Debian's sctk)")
    write_sclite_reference(tiny_recipe, is_segmented)
    for weight in (5, 30):
        hypothesis_text = run_kaldi(f"{PRELUDE}print_best_paths {weight} | map_word_ids", cwd=tiny_recipe)
        ctm_lines = format_ctm_lines(hypothesis_text, is_segmented)
        for name, lines in (("test.ctm.filt", ctm_lines), ("test.ctm.swbd.filt", ctm_lines[:30])):
            path = f"{DECODE}/score_{weight}_0.0/{name}"
            tiny.write(tiny_recipe / path, lines)
            run_kaldi(f"sctk sclite -r stm stm -h {path} ctm -F -D -o sum rsum {report_format}", cwd=tiny_recipe)

    run_sh(tiny_recipe, *SCORING_OPTIONS)

    totals = map(read_sclite_totals, tiny_recipe.glob(f"{DECODE}/*/test.ctm.filt.raw"))
    assert read_totals(tiny_recipe) == min(totals)
    assert read_utterances(tiny_recipe)["wer"].notna().sum() == UTTERANCE_COUNT
