"""run.sh with posteriors that do not come from running the model: a table, the hook, or the lattices."""

import kaldiio
import numpy as np
import pytest

from support import compute_reference_curve, get_summary_line, read_numbers, read_rows
from tiny_reference import compute_kaldi_posteriors, compute_utterance_mu

RESULTS = "exp/mono/decode_test/scoring_mtd"
COMPUTE_LATTICE_POSTERIORS = """
gunzip -c exp/mono/decode_test/lat.*.gz | lattice-to-post --acoustic-scale=0.1 ark:- ark:- |
  post-to-phone-post exp/mono/final.mdl ark:- ark:- | post-to-feats --post-dim=27 ark:- ark:dense.ark
"""


@pytest.fixture
def subsampled_posteriors(tiny_recipe, run_kaldi):
    """Posteriors at 30 ms. Their logarithms are in the recipe's subsampled.{ark,scp}, in reverse order."""
    full_posteriors = compute_kaldi_posteriors(run_kaldi, tiny_recipe, "test")
    posteriors = {key: frames[::3] for key, frames in full_posteriors.items()}
    logarithms = {key: np.log(posteriors[key] + 1e-30) for key in reversed(posteriors)}
    kaldiio.save_ark(str(tiny_recipe / "subsampled.ark"), logarithms, scp=str(tiny_recipe / "subsampled.scp"))
    return posteriors


def merge_position_dependent_phones(frames):
    """The columns are <eps>, two silence phones, and then the four word positions of each other phone."""
    speech_phones = frames[:, 3:].reshape(len(frames), -1, 4).sum(axis=2)
    return np.hstack([frames[:, 1:3], speech_phones])


@pytest.mark.parametrize("rspecifier", ["scp:subsampled.scp", "ark:cat subsampled.ark |"])
def test_frame_shift_of_supplied_posteriors_is_inferred(tiny_recipe, subsampled_posteriors, run_sh, rspecifier):
    # Lags 7 to 26 are 210 to 780 ms, and mu is scaled to the 61 lags of a 10 ms shift.
    expected = {
        key: 61 * compute_reference_curve(frames, "symmetric-kl", max_lag=26)[6:].mean()
        for key, frames in subsampled_posteriors.items()
    }
    run_sh(tiny_recipe, "--stop-stage", 4, "--posteriors", rspecifier)
    assert read_numbers(tiny_recipe / RESULTS / "post/utt2mu") == pytest.approx(expected, rel=1e-4)
    assert get_summary_line(tiny_recipe / RESULTS, "PER")


@pytest.mark.usefixtures("subsampled_posteriors")
def test_wrong_frame_shift_is_rejected(tiny_recipe, run_sh):
    process = run_sh(tiny_recipe, "--posteriors", "scp:subsampled.scp", "--frame-shift", 0.01, ok=False)
    assert "key t0-0" in process.stderr
    assert "about 30 ms apart" in process.stderr


def test_hook_supplies_posteriors_of_test_and_training_data(tiny_recipe, run_tool, run_kaldi):
    run_tool("mtd-install", tiny_recipe)
    (tiny_recipe / "mtd/local/posteriors.sh").write_text('#!/bin/bash\ncopy-feats "scp:$1/feats.scp" ark:-\n')
    run_tool("./run.sh", "--stop-stage=3", "--posteriors=hook", "--input=logits", cwd=tiny_recipe / "mtd")
    run_kaldi("compute-mtd --input=logits scp:data/test/feats.scp ark:- | mtd-to-mu ark:- ark,t:mu", cwd=tiny_recipe)
    expected = read_numbers(tiny_recipe / "mu")
    assert read_numbers(tiny_recipe / RESULTS / "post/utt2mu") == pytest.approx(expected, rel=1e-3)
    assert get_summary_line(tiny_recipe / RESULTS, "DEGRADATION_POST")


def test_lattices_supply_posteriors_when_features_are_missing(tiny_recipe, run_sh, run_kaldi):
    (tiny_recipe / "data/test/feats.ark").unlink()
    run_sh(tiny_recipe, "--stop-stage", 5)
    run_kaldi(COMPUTE_LATTICE_POSTERIORS, cwd=tiny_recipe)
    dense_posteriors = kaldiio.load_ark(str(tiny_recipe / "dense.ark"))
    expected = compute_utterance_mu({key: merge_position_dependent_phones(frames) for key, frames in dense_posteriors})

    rows = read_rows(tiny_recipe / RESULTS / "per_utt.tsv")
    assert rows.mu_post.to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert rows.per.notna().all()
    assert "from the lattices" in (tiny_recipe / RESULTS / "summary").read_text()
