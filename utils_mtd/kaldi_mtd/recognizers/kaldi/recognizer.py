"""Runs a GMM, nnet3 or chain model over a shard. Its commands read the shard's directory from the variable $part."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import override

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.recognizers.commands import quote_path
from kaldi_mtd.recognizers.kaldi.gmm import Mixtures
from kaldi_mtd.recognizers.kaldi.model import ModelInfo, ModelType, find_option_value, read_gaussians, read_setting
from kaldi_mtd.recognizers.kaldi.posteriors import PhonePosteriorMapper
from kaldi_mtd.recognizers.protocol import Capability, Posteriors, Recognition, RecognizerBase

_OPTION_FILE_NAMES = ("cmvn_opts", "delta_opts", "splice_opts")
_MODEL_FILE_NAMES = (
    "final.mdl",
    "final.mat",
    "final.occs",
    "tree",
    *_OPTION_FILE_NAMES,
    "online_cmvn",
    "global_cmvn.stats",
    "conf/online_cmvn.conf",
)


class ModelOutput(Enum):
    """Which output of a chain model to compute. Every other model has only one."""

    DECODING = auto()
    POSTERIORS = auto()  # output-xent
    BOTH = auto()  # side by side, in that order


def uses_speaker_cmvn(model_directory: Path, model_type: ModelType) -> bool:
    """Return whether the model's features are normalised with each speaker's statistics."""
    if (model_directory / "online_cmvn").is_file():
        return False
    # A directory that was prepared for online decoding has no cmvn_opts.
    return model_type == ModelType.GMM or (model_directory / "cmvn_opts").is_file()


class KaldiRecognizer(RecognizerBase, frozen=True, kw_only=True):
    capabilities = Capability.POSTERIORS | Capability.LOG_LIKELIHOODS

    model_file: Path
    model: ModelInfo
    phone_table: Path
    frame_shift: float  # of the model's output
    network_options: tuple[str, ...] = ()  # for nnet3-compute
    cmvn_script: Path | None = None
    ivector_directory: Path | None = None
    transform_directory: Path | None = None  # holds fMLLR transforms, trans.N

    @property
    def description(self) -> str:
        return f"{self.model_file} ({self.model.type})"

    @property
    @override
    def keeps_speakers_together(self) -> bool:
        return self.model_file.with_name("online_cmvn").is_file()

    @override
    def get_scripts(self) -> Mapping[str, Path]:
        scripts = {}
        if self.cmvn_script is not None:
            scripts["cmvn.scp"] = self.cmvn_script
        if self.ivector_directory is not None:
            scripts["ivector_online.scp"] = self.ivector_directory / "ivector_online.scp"
        return scripts

    def list_dependencies(self, shard: Shard, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.model_file, self.phone_table, *self._list_transform_files())
        yield from (self.model_file.parent / name for name in _MODEL_FILE_NAMES)
        for name in _OPTION_FILE_NAMES:
            if config_file := find_option_value(read_setting(self.model_file.with_name(name)), "config"):
                yield shell.resolve_path(config_file)
        if self.ivector_directory is not None:
            yield self.ivector_directory / "ivector_period"

    def recognize(self, shard: Shard, shell: ShellContext) -> Iterator[Recognition]:
        mapper = PhonePosteriorMapper.for_model(self.model_file, self.phone_table, shell)
        for key, scores in self.compute_scores(shard, shell, ModelOutput.BOTH):
            decoding_scores, posterior_scores = np.hsplit(scores, 2) if self.model.xent_descriptor else (scores, scores)
            with add_error_context(self.model_file, key):
                probabilities = mapper.compute_posteriors(posterior_scores)
            yield Recognition(key, Posteriors(probabilities, self.frame_shift), decoding_scores)

    def compute_scores(self, shard: Shard, shell: ShellContext, output: ModelOutput) -> Iterator[tuple[str, Array]]:
        """Yield each utterance's log-likelihoods over pdfs."""
        if not shard.get_path("feats.scp").stat().st_size:
            return
        assignment = f"part={quote_path(shard.directory, shell)}"
        if self.model.type == ModelType.GMM:
            features = read_matrices(f"ark:{assignment}; {self.format_feature_command(shell)} |", context=shell)
            yield from compute_gmm_scores(self.model_file, features, shell)
        else:
            yield from read_matrices(f"ark:{assignment}; {self.format_score_command(shell, output)} |", context=shell)

    def format_feature_command(self, shell: ShellContext) -> str:
        """Return the pipeline that prints the features as the model was trained on them."""
        directory = self.model_file.parent
        commands = [self._format_normalization_command(shell)]
        if self.model.type == ModelType.GMM and (directory / "final.mat").is_file():
            commands.append(f"splice-feats {self._read_options('splice_opts')} ark:- ark:-")
            commands.append(f"transform-feats {quote_path(directory / 'final.mat', shell)} ark:- ark:-")
        elif self.model.type == ModelType.GMM:
            commands.append(f"add-deltas {self._read_options('delta_opts')} ark:- ark:-")
        if self.transform_directory is not None:
            files = " ".join(quote_path(path, shell) for path in self._list_transform_files())
            transforms = shlex.quote(f"ark:cat {files} |")
            commands.append(f'transform-feats --utt2spk="ark:$part/utt2spk" {transforms} ark:- ark:-')
        return " | ".join(commands)

    def format_score_command(self, shell: ShellContext, output: ModelOutput = ModelOutput.DECODING) -> str:
        """Return the pipeline that prints log-likelihoods over pdfs."""
        features = self.format_feature_command(shell)
        model = quote_path(self.model_file, shell)
        if self.model.type == ModelType.GMM:
            return f'{features} | "$MTD_PYTHON" -P -m kaldi_mtd gmm_scores {model}'
        if self.model.xent_descriptor and output != ModelOutput.DECODING:
            descriptor = self.model.xent_descriptor
            if output == ModelOutput.BOTH:
                descriptor = f"Append({self.model.output_descriptor}, {descriptor})"
            node = shlex.quote(f"output-node name=output input={descriptor}")
            model = f"<(nnet3-am-copy --nnet-config=- {model} - <<<{node})"
        options = shlex.join(self.network_options)
        if self.ivector_directory is not None:
            period = shlex.quote(read_setting(self.ivector_directory / "ivector_period"))
            options += f' --online-ivectors="scp:$part/ivector_online.scp" --online-ivector-period={period}'
        return f"{features} | nnet3-compute --use-gpu=no {options} {model} ark:- ark:-"

    def _format_normalization_command(self, shell: ShellContext) -> str:
        directory = self.model_file.parent
        options = self._read_options("cmvn_opts")
        tables = '"scp:$part/feats.scp" ark:-'
        if self.cmvn_script is not None:
            return f'apply-cmvn {options} --utt2spk="ark:$part/utt2spk" "scp:$part/cmvn.scp" {tables}'
        if not (directory / "online_cmvn").is_file():
            return f"copy-feats {tables}"
        if not (directory / "cmvn_opts").is_file():
            options = quote_path(directory / "conf/online_cmvn.conf", shell, prefix="--config=")
        statistics = quote_path(directory / "global_cmvn.stats", shell)
        return f'apply-cmvn-online {options} --spk2utt="ark:$part/spk2utt" {statistics} {tables}'

    def _read_options(self, name: str) -> str:
        return shlex.join(read_setting(self.model_file.with_name(name)).split())

    def _list_transform_files(self) -> list[Path]:
        return sorted(self.transform_directory.glob("trans.[0-9]*")) if self.transform_directory else []


def compute_gmm_scores(
    model_file: Path, features: Iterable[tuple[str, Array]], shell: ShellContext
) -> Iterator[tuple[str, Array]]:
    """Yield the log-likelihoods that gmm-compute-likes would give. An utterance with no frames is skipped."""
    pdfs = read_gaussians(model_file, shell)
    mixtures = Mixtures(pdfs)
    model_dim = pdfs[0].shape[1] // 2
    for key, matrix in features:
        if not len(matrix):
            continue
        if matrix.shape[1] != model_dim:
            raise InputError(f"{model_file}: key {key}: {matrix.shape[1]} feature columns; the model takes {model_dim}")
        yield key, mixtures.compute_log_likelihoods(matrix)
