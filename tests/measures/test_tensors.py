"""The array API on PyTorch tensors, which are on a CUDA device if there is one."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest

from kaldi_mtd import feature_measures, mean_temporal_distance, measure_features, measure_posteriors, posterior_measures
from support import make_posteriors, require_dependency

POSTERIORS = make_posteriors(150)


@pytest.fixture(scope="module")
def torch():
    require_dependency(importlib.util.find_spec("torch"), "PyTorch")
    return importlib.import_module("torch")


@pytest.fixture(params=["float32", "float64", "float16", "bfloat16"])
def dtype(torch, request):
    return getattr(torch, request.param)


@pytest.fixture
def device(torch):
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def tensor(torch, dtype, device):
    return torch.tensor(POSTERIORS, dtype=dtype, device=device, requires_grad=True)


@pytest.fixture
def array(tensor):
    """The values of `tensor`, which its dtype may have rounded."""
    return np.array(tensor.tolist(), np.float64 if tensor.element_size() == 8 else np.float32)


@pytest.mark.parametrize("distance", ["euclidean", "symmetric-kl"])
def test_mean_temporal_distance_accepts_tensor(tensor, array, distance):
    expected = mean_temporal_distance(array, distance=distance)
    np.testing.assert_array_equal(mean_temporal_distance(tensor, distance=distance).values, expected.values)


def test_posterior_functions_accept_tensor(tensor, array):
    curve = mean_temporal_distance(array, distance="symmetric-kl")
    expected = posterior_measures(array, curve)
    assert posterior_measures(tensor, curve) == expected
    assert measure_posteriors(tensor) == expected


def test_feature_functions_accept_tensor(tensor, array):
    curve = mean_temporal_distance(array, distance="euclidean")
    expected = feature_measures(array, curve)
    assert feature_measures(tensor, curve) == expected
    assert measure_features(tensor) == expected


def test_measure_posteriors_accepts_network_output(torch, dtype, device):
    """A convolution's output is transposed, and is part of the autograd graph."""
    weights = torch.tensor(np.log(POSTERIORS).T.copy(), dtype=dtype, device=device, requires_grad=True)
    logits = (weights + 3).T
    expected_mu = pytest.approx(measure_posteriors(POSTERIORS)["mu_post"], rel=0.01)
    assert measure_posteriors(logits, input_type="logits")["mu_post"] == expected_mu
    assert measure_posteriors(logits.log_softmax(dim=1))["mu_post"] == expected_mu


@pytest.mark.parametrize("input_type", ["posteriors", "log-posteriors", "logits"])
def test_measure_posteriors_leaves_tensor_unchanged(torch, input_type):
    values = POSTERIORS if input_type == "posteriors" else np.log(POSTERIORS)
    tensor = torch.tensor(values)
    measure_posteriors(tensor, input_type=input_type)
    np.testing.assert_array_equal(tensor.numpy(), values)


def test_array_api_imports_only_numpy():
    script = (
        "import sys, kaldi_mtd\n"
        "kaldi_mtd.measure_posteriors([[0.5, 0.5]] * 30)\n"
        "kaldi_mtd.measure_features([[0.5, 0.5]] * 30)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"torch", "pandas", "scipy", "msgspec", "kaldiio"}.isdisjoint(modules)
