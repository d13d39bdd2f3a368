"""The package's array type, and the conversion of a caller's arrays and tensors to it."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaldi_mtd.exceptions import InputError

# NumPy's stubs cannot follow a dtype through arithmetic on float32 or float64 input, so it is left open.
Array = NDArray[Any]

FLOAT32_SIZE = 4  # bytes


def convert_to_array(value: ArrayLike) -> Array:
    """Return `value` as a NumPy array, without a copy where possible.

    A PyTorch tensor may require gradients and be on any device. Its 8-bit and 16-bit floats become float32.
    """
    if type(value) is np.ndarray:
        return value
    torch = sys.modules.get("torch")  # a caller that has a tensor has already imported PyTorch
    if torch is None or not isinstance(value, torch.Tensor):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < FLOAT32_SIZE:
        tensor = tensor.float()
    return np.asarray(tensor.numpy(force=True))


def convert_to_frames(value: ArrayLike, name: str) -> Array:
    """Return `value` as a float32 or float64 matrix with a row per frame. Errors call it `name`."""
    frames = convert_to_array(value)
    if frames.ndim != 2:
        raise InputError(f"{name} must be a matrix with a row per frame, got shape {frames.shape}")
    if len(frames) > 0 and frames.size == 0:
        raise InputError(f"{name} must be a matrix with at least one column, got shape {frames.shape}")
    if frames.dtype.char in "fd":
        return frames
    if frames.dtype.kind not in "fiub":
        raise InputError(f"{name} must be a matrix of real numbers, got dtype {frames.dtype}")
    return frames.astype(np.float64)  # NumPy would accumulate float16 in float16
