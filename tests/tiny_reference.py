"""Reference values for the tiny recipe, computed with Kaldi's programs and NumPy alone."""

import kaldiio
import numpy as np

import tiny
from support import compute_reference_mu

COMPUTE_LIKELIHOODS = """
apply-cmvn --utt2spk=ark:data/{name}/utt2spk scp:data/{name}/cmvn.scp scp:data/{name}/feats.scp ark:- |
  add-deltas ark:- ark:- | gmm-compute-likes exp/mono/final.mdl ark:- ark:build/likes.ark
"""


def compute_kaldi_posteriors(run_kaldi, recipe, set_name):
    """Return the phone posteriors of exp/mono for data/<set_name>, with its occupation counts as priors."""
    run_kaldi(COMPUTE_LIKELIHOODS.format(name=set_name), cwd=recipe)
    vector_text = run_kaldi("copy-vector --binary=false exp/mono/final.occs -", cwd=recipe)
    counts = np.array(vector_text.split()[1:-1], float)
    return read_phone_posteriors(recipe / "build/likes.ark", priors=counts + 1)


def read_phone_posteriors(likelihood_archive, priors=1.0):
    """Convert log-likelihoods to phone posteriors. The pdfs of each phone are adjacent."""
    posteriors = {}
    for key, log_likelihoods in kaldiio.load_ark(str(likelihood_archive)):
        pdf_weights = priors * np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True).astype(float))
        phone_weights = pdf_weights.reshape(len(pdf_weights), -1, tiny.HMM_STATE_COUNT).sum(axis=2)
        posteriors[key] = phone_weights / phone_weights.sum(axis=1, keepdims=True)
    return posteriors


def compute_utterance_mu(posteriors):
    return {key: compute_reference_mu(frames) for key, frames in posteriors.items()}
