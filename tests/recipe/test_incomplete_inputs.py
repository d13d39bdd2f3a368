"""run.sh on recipes whose inputs are missing, ambiguous or corrupt, and with invalid options."""

import shutil

import pytest

import tiny
from kaldi_mtd.io.text import read_map
from support import get_summary_line, parse_error_totals, read_rows

DECODE = "exp/mono/decode_test"
RESULTS = f"{DECODE}/scoring_mtd"

REMOVE_LATTICE = f"""
cd {DECODE}
gunzip -c lat.1.gz | lattice-copy --exclude=<(echo t0-1) ark:- ark:- | gzip >subset.gz
mv subset.gz lat.1.gz
"""
DUPLICATE_TEST_DATA = """
cp -r data/test data/one
mv data/test data/two
sed -i s,/test/,/one/, data/one/*.scp
sed -i s,/test/,/two/, data/two/*.scp
"""


@pytest.fixture(scope="module")
def partially_scored_results(built_recipe, run_kaldi, run_sh, tmp_path_factory):
    """t0-0 has more phones than frames, t0-1 no lattice, t0-2 an empty reference, and t0-4 an unknown word."""
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("partial") / "recipe")
    text = read_map(recipe / "data/test/text")
    text["t0-0"] += " COOK" * 60
    text["t0-2"] = ""
    text["t0-4"] += " UNHEARD"
    tiny.write(recipe / "data/test/text", (f"{key} {words}".rstrip() for key, words in text.items()))
    run_kaldi(REMOVE_LATTICE, cwd=recipe)
    run_kaldi(f"{tiny.SCORE}score {DECODE}", cwd=recipe)
    run_sh(recipe, "--stage", 3, "--stop-stage", 5)
    return recipe / RESULTS


@pytest.fixture
def ambiguous_recipe(tiny_recipe, run_kaldi):
    run_kaldi(DUPLICATE_TEST_DATA, cwd=tiny_recipe)
    return tiny_recipe


def test_set_without_transcripts_or_training_data_gets_mu(tiny_recipe, run_sh):
    decode_directory = tiny_recipe / DECODE
    (tiny_recipe / "data/test/text").unlink()
    (tiny_recipe / "data/train/feats.ark").unlink()
    shutil.rmtree(decode_directory / "scoring_kaldi")
    for path in decode_directory.glob("wer_*"):
        path.unlink()
    run_sh(tiny_recipe, "--stage", 3)

    summary = (tiny_recipe / RESULTS / "summary").read_text()
    assert "no transcripts" in summary
    assert "no degradation" in summary
    assert "%WER" not in summary
    rows = read_rows(tiny_recipe / RESULTS / "per_utt.tsv")
    assert rows.mu_post.notna().sum() == 64
    assert rows.wer.isna().all()


def test_failed_alignment_and_missing_hypothesis_are_listed_and_not_scored(partially_scored_results):
    exclusions = (partially_scored_results / "left_out/phones").read_text()
    assert "t0-0 the reference could not be aligned" in exclusions
    assert "t0-1 no hypothesis" in exclusions
    rows = read_rows(partially_scored_results / "per_utt.tsv")
    assert len(rows) == 64
    assert rows.per[["t0-0", "t0-1", "t0-2"]].isna().all()
    assert rows.wer.isna().sum() == 2


def test_empty_reference_keeps_its_insertions(partially_scored_results):
    row = read_rows(partially_scored_results / "per_utt.tsv").loc["t0-2"]
    assert row.words == 0
    assert row.word_errors > 0


def test_partially_scored_set_has_totals_of_best_wer(partially_scored_results):
    expected = parse_error_totals((partially_scored_results.parent / "scoring_kaldi/best_wer").read_text())
    assert parse_error_totals(get_summary_line(partially_scored_results, "WER")) == expected


def test_unknown_word_is_aligned_as_spoken_noise(partially_scored_results):
    assert read_map(partially_scored_results / "errors/phones.ref")["t0-4"].endswith(" SPN")
    assert "UNHEARD\t0\t1" in (partially_scored_results / "errors/vocabulary.tsv").read_text()


def test_ambiguous_data_directory_error_lists_candidates(ambiguous_recipe, run_sh):
    assert "data/one, data/two; choose with --data" in run_sh(ambiguous_recipe, ok=False).stderr


def test_data_directory_of_other_utterances_is_rejected(ambiguous_recipe, run_sh):
    assert "none of its" in run_sh(ambiguous_recipe, "--data", "data/train", ok=False).stderr


def test_decode_log_resolves_ambiguous_data_directory(ambiguous_recipe, run_sh):
    command = '# gmm-latgen-faster "ark:apply-cmvn scp:data/two/split2/1/cmvn.scp scp:data/two/split2/1/feats.scp"'
    tiny.write(ambiguous_recipe / DECODE / "log/decode.1.log", [command])
    assert "data        data/two" in run_sh(ambiguous_recipe, "--stop-stage", 0).stderr


def test_corrupt_lattices_fail_only_their_set_and_name_the_log(tiny_recipe, run_sh, run_kaldi):
    run_kaldi("cp -r exp/mono exp/cut; truncate -s 900 exp/cut/decode_test/lat.2.gz", cwd=tiny_recipe)
    process = run_sh(tiny_recipe, "--stage", 3, "--stop-stage", 3, ok=False)
    corrupt_results = "exp/cut/decode_test/scoring_mtd"
    assert f"{corrupt_results}/log/" in process.stderr
    assert "these sets failed" in process.stderr
    assert list(tiny_recipe.glob("exp/*/*/*/FAILED")) == [tiny_recipe / corrupt_results / "FAILED"]
    assert (tiny_recipe / RESULTS / "post/utt2mu").is_file()
    assert not (tiny_recipe / corrupt_results / "post/utt2mu").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stage", "9"], "from 0 to 8"),
        (["--nope", "1"], "unknown option"),
        (["--nj", "0"], "--nj"),
        (["--data", "gone"], "not exist"),
    ],
)
def test_invalid_option_is_rejected(built_recipe, run_sh, arguments, message):
    assert message in run_sh(built_recipe, *arguments, ok=False).stderr
