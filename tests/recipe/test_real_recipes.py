"""Real recipes from ../shared: GMM, nnet3 and chain models, a phone loop, and a third party's directory layout."""

import shutil

import kaldiio
import numpy as np
import pytest

from golden import assert_golden_results, summarize_recipe
from support import compute_reference_mu, get_summary_line, parse_error_totals, read_numbers, read_rows, take_snapshot

UTTERANCE_COUNT = 658
DECODE_NAMES = [
    "exp/chain/tdnn/decode_test",
    "exp/tdnn/decode_phone_test_noisy",
    "exp/tdnn/decode_test",
    "exp/tdnn/decode_test_noisy",
    "exp/tri1/decode_test",
]
CHAIN_RESULTS = "exp/chain/tdnn/decode_test/scoring_mtd"

COMPUTE_PDF_POSTERIORS = """
head -3 data/test_hires/feats.scp |
  apply-cmvn --utt2spk=ark:data/test_hires/utt2spk scp:data/test_hires/cmvn.scp scp:- ark:- |
  nnet3-compute --use-gpu=no --apply-exp exp/tdnn/final.mdl ark:- ark:pdf_posteriors.ark
"""
REMOVE_XENT_OUTPUT = """
cp -r exp/chain/tdnn exp/chain/no_xent
cd exp/chain/no_xent
rm -r mtd decode_test/scoring_mtd
nnet3-am-copy --edits='remove-output-nodes name=output-xent; remove-orphans' final.mdl final.mdl
"""
# A directory that was prepared for online decoding has no cmvn_opts, and has its own copy of the extractor.
PREPARE_ONLINE_MODEL = """
mkdir -p exp/chain/online data/few
cp -r exp/nnet3/extractor exp/chain/online/ivector_extractor
rm exp/chain/online/ivector_extractor/final.ie.id
cp exp/chain/tdnn/{final.mdl,tree,phones.txt,frame_subsampling_factor} exp/chain/online
for name in feats.scp utt2spk; do head -40 data/test_hires/$name >data/few/$name; done
"""


@pytest.fixture(scope="module")
def analyze_copy(run_kaldi, run_sh, tmp_path_factory):
    """A function that runs `run.sh --stage 3` in a copy of a recipe, and checks that no input file changes."""

    def run(source):
        recipe = tmp_path_factory.mktemp("real") / "recipe"
        shutil.copytree(source, recipe, ignore=shutil.ignore_patterns("audio"))
        run_kaldi("chmod -R u+w .", cwd=recipe)
        snapshot = take_snapshot(recipe)
        run_sh(recipe, "--stage", 3)
        assert take_snapshot(recipe) == snapshot
        return recipe

    return run


@pytest.fixture(scope="module")
def recipe(shared, analyze_copy):
    return analyze_copy(shared / "recipe")


@pytest.fixture(scope="module")
def third_party_recipe(shared, analyze_copy):
    return analyze_copy(shared / "outside/if6081")


@pytest.fixture
def online_recipe(recipe, run_kaldi):
    """The recipe with exp/chain/online and data/few, which are removed afterwards with their results."""
    run_kaldi(PREPARE_ONLINE_MODEL, cwd=recipe)
    yield recipe
    run_kaldi("rm -rf exp/chain/online exp/chain/tdnn/mtd_few data/few", cwd=recipe)


@pytest.fixture
def decode_without_xent(recipe, run_kaldi):
    run_kaldi(REMOVE_XENT_OUTPUT, cwd=recipe)
    yield recipe / "exp/chain/no_xent/decode_test"
    shutil.rmtree(recipe / "exp/chain/no_xent")


def read_verified_rows(decode_directory, run_kaldi):
    """Return per_utt.tsv, after checking that its error counts are Kaldi's and that every utterance has a mu."""
    results = decode_directory / "scoring_mtd"
    rows = read_rows(results / "per_utt.tsv")
    word_totals = [parse_error_totals(path.read_text()) for path in decode_directory.glob("wer_*")]
    if word_totals:
        assert rows.word_errors.sum() == min(word_totals).errors
        assert rows.words.sum() == min(word_totals).reference_length
    phone_report = run_kaldi("compute-wer --text ark:errors/phones.ref ark:errors/phones.hyp", cwd=results)
    phone_totals = parse_error_totals(phone_report)
    assert parse_error_totals(get_summary_line(results, "PER")) == phone_totals
    assert rows.phone_errors.sum() == phone_totals.errors
    assert rows.mu_post.notna().all()
    assert rows.mu_feats.notna().all()
    return rows


def read_pdf_to_phone_matrix(model_directory, run_kaldi):
    """Return a matrix with a row per pdf and a column per phone, from Kaldi's listing of the transition model."""
    phone_by_pdf = {}
    for line in run_kaldi("show-transitions phones.txt final.mdl", cwd=model_directory).splitlines():
        if line.startswith("Transition-state"):
            fields = line.split()
            phone_by_pdf[int(fields[-1])] = fields[4].split("_")[0]
    pdf_phones = np.array([phone_by_pdf[pdf] for pdf in sorted(phone_by_pdf)])
    return pdf_phones[:, np.newaxis] == np.unique(pdf_phones)


def test_run_sh_gives_golden_results(recipe):
    assert_golden_results(summarize_recipe(recipe), "recipe")


@pytest.mark.parametrize("decode_name", DECODE_NAMES)
def test_decode_has_kaldi_error_counts_and_metadata(recipe, run_kaldi, decode_name):
    rows = read_verified_rows(recipe / decode_name, run_kaldi)
    is_noisy = "noisy" in decode_name
    assert len(rows) == UTTERANCE_COUNT
    assert rows.speaker.nunique() == 67
    assert 0 < rows.age.notna().sum() < UTTERANCE_COUNT
    assert rows.mu_post.corr(rows.per) < (-0.8 if is_noisy else -0.4)
    assert rows.condition.nunique() == (11 if is_noisy else 1)


def test_decodes_of_one_corpus_share_a_model_pass(recipe):
    pass_names = [path.name.rpartition("-")[0] for path in recipe.glob("exp/tdnn/mtd/passes/*")]
    assert sorted(pass_names) == ["test_hires", "test_noisy_hires", "train_ref_hires"]


def test_noisy_copies_use_alignment_of_clean_set(recipe):
    clean_phones = read_rows(recipe / "exp/tdnn/decode_test/scoring_mtd/errors/ref_phones.tsv")
    noisy_phones = read_rows(recipe / "exp/tdnn/decode_test_noisy/scoring_mtd/errors/ref_phones.tsv")
    assert sorted(noisy_phones.duration) == sorted(clean_phones.duration)
    assert len(noisy_phones) == 15746


def test_chain_model_has_lags_of_30_ms(recipe):
    _, curve = next(kaldiio.load_ark(str(recipe / CHAIN_RESULTS / "post/mtd.ark")))
    np.testing.assert_allclose(np.diff(curve[:, 0]), 0.03, rtol=1e-4)


def test_nnet3_posteriors_are_network_outputs_summed_by_phone(recipe, run_kaldi):
    run_kaldi(COMPUTE_PDF_POSTERIORS, cwd=recipe)
    pdf_to_phone = read_pdf_to_phone_matrix(recipe / "exp/tdnn", run_kaldi)
    actual_mu = read_numbers(recipe / "exp/tdnn/decode_test/scoring_mtd/post/utt2mu")
    pdf_posteriors = dict(kaldiio.load_ark(str(recipe / "pdf_posteriors.ark")))
    assert len(pdf_posteriors) == 3
    for key, frames in pdf_posteriors.items():
        assert actual_mu[key] == pytest.approx(compute_reference_mu(frames @ pdf_to_phone), rel=1e-3)


def test_chain_model_without_xent_output_is_measured_with_warning(recipe, decode_without_xent, run_kaldi, run_sh):
    run_sh(recipe, "--stop-stage", 5, "--decode-dir", decode_without_xent, "--train-data", "none")
    rows = read_verified_rows(decode_without_xent, run_kaldi)
    assert "no xent output" in (decode_without_xent / "scoring_mtd/summary").read_text()
    assert rows.mu_post.corr(rows.per) < -0.3


@pytest.mark.parametrize(
    ("model_directory", "extractor"),
    [("exp/chain/online", "exp/chain/online/ivector_extractor"), ("exp/chain/tdnn", "exp/nnet3/extractor")],
)
def test_ivectors_of_new_set_come_from_extractor_of_model(online_recipe, run_sh, model_directory, extractor):
    options = ["--model-dir", model_directory, "--data", "data/few", "--train-data", "none"]
    process = run_sh(online_recipe, "--stop-stage", 3, *options)
    assert f"to be computed with {extractor}" in process.stderr

    full_set_mu = read_numbers(online_recipe / CHAIN_RESULTS / "post/utt2mu")
    subset_mu = read_numbers(online_recipe / model_directory / "mtd_few/scoring_mtd/post/utt2mu")
    assert len(subset_mu) == 40
    assert subset_mu == pytest.approx({key: full_set_mu[key] for key in subset_mu}, rel=0.05)


def test_run_sh_gives_golden_results_for_third_party_recipe(third_party_recipe):
    assert_golden_results(summarize_recipe(third_party_recipe), "if6081")


@pytest.mark.parametrize("decode_name", ["exp/mono/decode", "exp/tri1/decode"])
def test_third_party_decode_has_kaldi_error_counts_and_no_degradation(third_party_recipe, run_kaldi, decode_name):
    decode_directory = third_party_recipe / decode_name
    assert len(read_verified_rows(decode_directory, run_kaldi)) == 217
    assert "no degradation" in (decode_directory / "scoring_mtd/summary").read_text()
