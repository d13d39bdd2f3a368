"""Kaldi acoustic models: their type, their input dimensions and their parameters."""

import mmap
import re
import struct
from enum import StrEnum
from io import BufferedReader, BytesIO
from pathlib import Path

import msgspec
import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io import kaldi_objects
from kaldi_mtd.io.files import decode_text, read_text
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.recognizers.commands import quote_path, run_command

_TRANSITION_MODEL_END = b"</TransitionModel>"
_HEADER_BYTES = 1 << 20  # holds the configuration of any nnet3 network
_MIN_PRIOR = 1e-30
_DEFAULT_DELTA_ORDER = "2"
_DEFAULT_SPLICE_CONTEXT = "4"


class ModelType(StrEnum):
    GMM = "gmm"
    NNET3 = "nnet3"
    CHAIN = "chain"
    OTHER = "other"  # nnet1, nnet2 and SGMM, of which only the transition model is used


class ModelInfo(msgspec.Struct, frozen=True):
    type: ModelType
    feature_dim: int | None = None  # of the data directory's features, before deltas or LDA
    ivector_dim: int | None = None
    output_descriptor: str | None = None  # the input of an nnet3 model's node "output"
    xent_descriptor: str | None = None  # the input of a chain model's node "output-xent"
    subsampling_factor: int = 1


def read_setting(path: Path) -> str:
    """Return one of a model directory's small option files as a single line; empty if it is absent."""
    return " ".join(read_text(path).split()) if path.is_file() else ""


def find_option_value(command: str, name: str, default: str = "") -> str:
    """Return the value of the last --name=value in `command`."""
    values: list[str] = re.findall(rf"--{name}=(\S+)", command)
    return values[-1] if values else default


def read_model_info(path: Path) -> ModelInfo:
    """Read a model's headers. They are plain tokens even in a binary file, so this needs none of Kaldi's programs."""
    if not path.stat().st_size:
        raise InputError(f"{path}: the model file is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(_TRANSITION_MODEL_END)
        if start < 0:
            raise InputError(f"{path}: not a Kaldi acoustic model, or truncated")
        header = content[start + len(_TRANSITION_MODEL_END) : start + _HEADER_BYTES].lstrip()
        if match := re.match(rb"<DIMENSION> (?:\x04(....)|(\d+))", header, re.DOTALL):
            gaussian_dim = struct.unpack("<i", match[1])[0] if match[1] else int(match[2])
            return ModelInfo(ModelType.GMM, _compute_gmm_input_dim(path.parent, gaussian_dim))
        subsampling_factor = _read_subsampling_factor(path.parent)
        if not header.startswith(b"<Nnet3>"):
            return ModelInfo(ModelType.OTHER, subsampling_factor=subsampling_factor)
        input_dims = {name: int(dim) for name, dim in re.findall(rb"input-node name=(\S+) dim=(\d+)", header)}
        output_nodes = re.findall(rb"output-node name=(\S+) input=(.*?)(?: objective=\w+)?\n", header)
        descriptors = {name: decode_text(descriptor) for name, descriptor in output_nodes}
        is_chain = b"output-xent" in descriptors or content.find(b"SoftmaxComponent>", start) < 0
    return ModelInfo(
        ModelType.CHAIN if is_chain else ModelType.NNET3,
        feature_dim=input_dims.get(b"input"),
        ivector_dim=input_dims.get(b"ivector"),
        output_descriptor=descriptors.get(b"output"),
        xent_descriptor=descriptors.get(b"output-xent"),
        subsampling_factor=subsampling_factor,
    )


def read_log_priors(path: Path) -> Array | None:
    """Return what turns a model's log-likelihoods into log-posteriors, up to a constant; None if it has no priors."""
    model_type = read_model_info(path).type
    occupancy_file = path.with_name("final.occs")
    if model_type == ModelType.GMM and occupancy_file.is_file():
        with add_error_context(occupancy_file), occupancy_file.open("rb") as stream:
            priors = kaldi_objects.read_vector(stream) + 1  # counts; an unseen state gets one
    elif model_type == ModelType.NNET3:
        priors = _read_nnet3_priors(path)
    else:
        return None
    return np.log(np.maximum(priors, _MIN_PRIOR)).astype(np.float32) if len(priors) else None


def read_gaussians(path: Path, shell: ShellContext) -> list[Array]:
    """Return a GMM's pdfs in the form that gmm.Mixtures takes."""
    content = run_command(f"gmm-copy {quote_path(path, shell)} -", shell)
    stream: BufferedReader = BufferedReader(BytesIO(content))

    def read_matrix_after(token: bytes) -> Array:
        stream.seek(content.index(token, stream.tell()) + len(token))
        return kaldi_objects.read_matrix(stream, binary=True)

    pdfs = []
    for match in re.compile(rb"<DiagGMM> <GCONSTS> ").finditer(content, content.find(_TRANSITION_MODEL_END)):
        stream.seek(match.end())
        constants = kaldi_objects.read_vector(stream, binary=True)
        scaled_means = read_matrix_after(b"<MEANS_INVVARS> ")
        inverse_variances = read_matrix_after(b"<INV_VARS> ")
        pdfs.append(np.column_stack([constants, scaled_means, -0.5 * inverse_variances]))
    return pdfs


def _read_nnet3_priors(path: Path) -> Array:
    token = b"<Priors> "
    with add_error_context(path), path.open("rb") as stream:
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            stream.seek(content.rfind(token) + len(token))
        return kaldi_objects.read_vector(stream, binary=stream.peek(1)[:1] in b"FD")


def _read_subsampling_factor(model_directory: Path) -> int:
    if setting := read_setting(model_directory / "frame_subsampling_factor"):
        return int(setting)
    match = re.search(r"frame_subsampling_factor (\d+)", read_setting(model_directory / "init/info.txt"))
    return int(match[1]) if match else 1


def _compute_gmm_input_dim(model_directory: Path, gaussian_dim: int) -> int:
    transform_file = model_directory / "final.mat"
    if not transform_file.is_file():
        delta_options = read_setting(model_directory / "delta_opts")
        return gaussian_dim // (1 + int(find_option_value(delta_options, "delta-order", _DEFAULT_DELTA_ORDER)))
    with add_error_context(transform_file), transform_file.open("rb") as stream:
        spliced_dim = int(kaldi_objects.read_matrix(stream).shape[1])
    splice_options = read_setting(model_directory / "splice_opts")
    left_context = int(find_option_value(splice_options, "left-context", _DEFAULT_SPLICE_CONTEXT))
    right_context = int(find_option_value(splice_options, "right-context", _DEFAULT_SPLICE_CONTEXT))
    return spliced_dim // (left_context + 1 + right_context)
