"""How much lossy storage changes mu, at two floors, on real posteriors. Needs ../shared and Kaldi."""

import io
from functools import partial
from itertools import islice

import timing

# isort: split
import lilcom
import numpy as np
from kaldiio.matio import read_matrix_or_vector, write_array

from kaldi_mtd import InputError, mean_temporal_distance, mu
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.input_types import InputInterpreter
from kaldi_mtd.recognizers.kaldi.posteriors import PhonePosteriorMapper

RECIPE = timing.ROOT.parent / "shared/recipe"
PDF_POSTERIORS_RSPECIFIER = (
    "ark:apply-cmvn --utt2spk=ark:data/test_hires/utt2spk scp:data/test_hires/cmvn.scp "
    "scp:data/test_hires/feats.scp ark:- | nnet3-compute --use-gpu=no --apply-exp exp/tdnn/final.mdl ark:- ark:- |"
)
UTTERANCE_STRIDE = 11
PDF_SPLIT_COUNT = 5  # simulates a model with more classes
FLOORS = (1e-4, 1e-3)


def round_trip_kaldi(matrix, compression_method):
    stream = io.BytesIO()
    write_array(stream, matrix, compression_method=compression_method)
    stream.seek(0)
    return read_matrix_or_vector(stream)


def round_trip_lilcom(matrix):
    return lilcom.decompress(lilcom.compress(matrix.copy(), tick_power=-5))  # compress modifies its argument


def round_trip_as_logs(probabilities, round_trip):
    return np.exp(round_trip(np.log(probabilities + 1e-30)))


def list_storage_formats():
    """Return, by name, functions that store a matrix and read it back."""
    codecs = {
        "CM": partial(round_trip_kaldi, compression_method=2),
        "CM2": partial(round_trip_kaldi, compression_method=3),
        "CM3": partial(round_trip_kaldi, compression_method=5),
        "lilcom": round_trip_lilcom,
    }
    log_codecs = {f"{name}, logs": partial(round_trip_as_logs, round_trip=codec) for name, codec in codecs.items()}
    return codecs | log_codecs | {"two decimals": partial(np.round, decimals=2)}


def compute_posterior_sets():
    """Return the same utterances as posteriors of phones, of pdfs, and of pdfs that are split at random."""
    context = ShellContext(RECIPE)
    records = read_matrices(PDF_POSTERIORS_RSPECIFIER, context)
    pdf_posteriors = [matrix for _, matrix in islice(records, 0, None, UTTERANCE_STRIDE)]

    mapper = PhonePosteriorMapper.for_model(RECIPE / "exp/tdnn/final.mdl", RECIPE / "exp/tdnn/phones.txt", context)
    phone_posteriors = [matrix @ mapper.weights for matrix in pdf_posteriors]

    pdf_count = len(mapper.weights)
    split_weights = np.random.default_rng(0).dirichlet(np.ones(PDF_SPLIT_COUNT), pdf_count).astype(np.float32)
    split_posteriors = [(matrix[:, :, None] * split_weights).reshape(len(matrix), -1) for matrix in pdf_posteriors]
    return [phone_posteriors, pdf_posteriors, split_posteriors]


def compute_mu_values(utterances, floor):
    curves = (mean_temporal_distance(matrix, distance="symmetric-kl", floor=floor) for matrix in utterances)
    return np.array([mu(curve) for curve in curves])


def is_refused(matrix):
    try:
        InputInterpreter().interpret_matrix(matrix)
    except InputError:
        return True
    return False


def print_mu_changes(utterances):
    print(f"{utterances[0].shape[1]} classes: floor 1e-4, floor 1e-3")
    exact_mu_by_floor = {floor: compute_mu_values(utterances, floor) for floor in FLOORS}
    for name, round_trip in list_storage_formats().items():
        restored = [round_trip(matrix) for matrix in utterances]
        line = f"  {name:14}"
        for floor, exact_mu in exact_mu_by_floor.items():
            mean_change = np.mean(compute_mu_values(restored, floor) / exact_mu - 1)
            line += f"{mean_change:+9.1%}"
        print(f"{line} refused" if is_refused(restored[0]) else line)


def main():
    for utterances in compute_posterior_sets():
        print_mu_changes(utterances)


if __name__ == "__main__":
    main()
