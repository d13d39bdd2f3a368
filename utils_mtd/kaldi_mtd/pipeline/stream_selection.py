"""The select_streams step: selects among, or fuses, several decodes of the same utterances and scores the result."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.corpus.sharding import list_shards
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import format_path
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.pipeline.cache import CACHE_DIRECTORY_NAME, TaskCache
from kaldi_mtd.pipeline.file_task import WriteFileTask
from kaldi_mtd.pipeline.locks import lock_directories
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.stream_selection_jobs import FusionDecoder, SelectionTask
from kaldi_mtd.pipeline.stream_selection_scoring import (
    SUMMARY_NAME,
    FusedVocabulary,
    ScoredStream,
    SelectionScoringTask,
)
from kaldi_mtd.pipeline.stream_selection_shards import StreamInput, StreamShardingTask
from kaldi_mtd.recognizers.kaldi.model import ModelType
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.streams.channels import list_channel_tables, validate_channels
from kaldi_mtd.streams.selection import validate_window

STREAM_LIST_NAME = "streams"

_LOCK_NAME = "lock"
# Each shard starts mtd-select and every model. Without a decoder, that cost dominates a shard of the usual size.
_UNDECODED_SHARD_SIZE_FACTOR = 4
_DEFAULT_LM_WEIGHT = 10.0
_CHAIN_LATTICE_SCALE = 10.0  # chain recipes scale their lattices' acoustic scores by this before scoring


@dataclass(frozen=True, kw_only=True)
class SelectionOptions:
    fuse_count: int = 1
    window: float | None = None  # in seconds
    select_options: tuple[str, ...] = ()  # further arguments of mtd-select
    decode_options: tuple[str, ...] = ()  # further arguments of latgen-faster-mapped

    def __post_init__(self) -> None:
        if self.fuse_count < 1:
            raise InputError(f"--fuse must be at least 1, got {self.fuse_count}")
        validate_window(self.window)

    @property
    def requires_decoding(self) -> bool:
        """Whether the result is new matrices, for which no decode has hypotheses."""
        return self.fuse_count > 1 or self.window is not None

    def has_select_option(self, *names: str) -> bool:
        return any(argument.partition("=")[0] in names for argument in self.select_options)


def validate_output_directory(directory: Path, cache: TaskCache) -> None:
    """Raise InputError unless `directory` is new, empty, or holds the recorded output of an earlier selection."""
    if not directory.exists() or STREAM_LIST_NAME in cache.list_task_names(directory):
        return
    for path in directory.iterdir():
        # A run that was interrupted before its first task leaves only these two.
        is_empty_lock = path.name == _LOCK_NAME and not path.stat().st_size
        if not is_empty_lock and path.name != CACHE_DIRECTORY_NAME:
            raise InputError(f"{directory} holds files that this step has no record of; name a new directory last")


class StreamSelection:
    """One run of the step. The constructor validates the sets, so create it before their stages 3 and 4 run."""

    def __init__(self, evaluation_sets: Sequence[EvaluationSet], options: SelectionOptions) -> None:
        self._sets = evaluation_sets
        self._options = options
        self._streams = tuple(map(_create_stream_input, evaluation_sets))
        model_files = {stream.recognizer.model_file for stream in self._streams}
        self._has_one_model = len(set(map(_compute_digest, model_files))) == 1
        self._decoder = self._plan_decoder() if options.requires_decoding else None

    def run(self, output_directory: Path, shard_size: int, runner: TaskRunner) -> Path:
        """Bring `output_directory` up to date, and return the path of its summary. Stage 4 must have run."""
        if self._has_one_model:
            validate_channels([stream.data_directory for stream in self._streams])
        train_mus = self._read_train_mus()
        validate_output_directory(output_directory, runner.cache)
        with lock_directories([output_directory], _LOCK_NAME):
            # A stream's data directory may be the data/ of an earlier selection in this directory.
            for stream in self._streams:
                runner.cache.protected_files.update(map(Path.resolve, list_channel_tables(stream.data_directory)))
            runner.cache.check_protected_files(output_directory)

            # If a job fails, the results of an earlier run must not remain.
            job_runner = replace(runner, before_change=lambda _: runner.discard_task(output_directory, SUMMARY_NAME))
            self._write_stream_list(output_directory, job_runner)
            shards = self._run_jobs(output_directory, shard_size, train_mus, runner=job_runner)
            runner.run(self._create_scoring_task(output_directory, shards))
        return output_directory / SUMMARY_NAME

    def _plan_decoder(self) -> FusionDecoder:
        if not self._has_one_model:
            raise InputError("--fuse and --window run a decoder, which takes one model, but the streams' models differ")
        decoding = self._sets[0].decoding
        if (
            decoding is None
            or decoding.graph_directory is None
            or not (decoding.graph_directory / "HCLG.fst").is_file()
        ):
            raise InputError(
                f"{self._sets[0].name}: --fuse and --window run a decoder, but its HCLG.fst was not found; pass --graph"
            )
        recognizer = self._streams[0].recognizer
        lattice_scale = _CHAIN_LATTICE_SCALE if recognizer.model.type == ModelType.CHAIN else 1.0
        lm_weight = _DEFAULT_LM_WEIGHT if decoding.lm_weight is None else float(decoding.lm_weight)
        return FusionDecoder(
            fuse_count=self._options.fuse_count,
            window=self._options.window,
            model_file=recognizer.model_file,
            graph_directory=decoding.graph_directory,
            acoustic_scale=lattice_scale / lm_weight,
            insertion_penalty=decoding.insertion_penalty,
            options=self._options.decode_options,
        )

    def _read_train_mus(self) -> tuple[float, ...]:
        """Return each stream's training mu if the scores need it to be comparable, else an empty tuple."""
        if self._has_one_model or self._options.has_select_option("--calibration", "--train-mu"):
            return ()
        train_mus = []
        for evaluation_set in self._sets:
            train_mu = SetResult(evaluation_set.output_directory).get_metrics(MeasureSource.POSTERIORS).mu_train
            if not train_mu:
                raise InputError(
                    f"{evaluation_set.name}: comparing different models requires a training reference for each; "
                    "see run.sh --train-data"
                )
            train_mus.append(train_mu)
        return tuple(train_mus)

    def _write_stream_list(self, output_directory: Path, runner: TaskRunner) -> None:
        names = [format_path(evaluation_set.output_directory, runner.shell.directory) for evaluation_set in self._sets]
        content = "".join(f"{name}\n" for name in names)
        runner.run(WriteFileTask(output_directory=output_directory, file_name=STREAM_LIST_NAME, content=content))

    def _run_jobs(
        self, output_directory: Path, shard_size: int, train_mus: tuple[float, ...], *, runner: TaskRunner
    ) -> list[Shard]:
        work_directory = output_directory / CACHE_DIRECTORY_NAME / "selection"
        if self._decoder is None:
            shard_size *= _UNDECODED_SHARD_SIZE_FACTOR
        sharding_task = StreamShardingTask(
            output_directory=work_directory, streams=self._streams, shard_size=shard_size
        )
        runner.run(sharding_task)
        shards = list_shards(work_directory)
        tasks = [
            SelectionTask(
                output_directory=work_directory,
                shard=shard,
                recognizers=tuple(stream.recognizer for stream in self._streams),
                train_mus=train_mus,
                floor=self._sets[0].inference.floor,
                select_options=self._options.select_options,
                decoder=self._decoder,
            )
            for shard in shards
        ]
        current_names = {sharding_task.name, *(task.name for task in tasks)}
        for name in set(runner.cache.list_task_names(work_directory)) - current_names:
            runner.discard_task(work_directory, name)
        runner.run_jobs(tasks, output_directory / "log/select", f"selecting among {len(self._streams)} streams")
        return shards

    def _create_scoring_task(self, output_directory: Path, shards: Sequence[Shard]) -> SelectionScoringTask:
        first_set = self._sets[0]
        vocabulary = None
        if self._decoder is not None:
            vocabulary = FusedVocabulary(
                word_table=self._decoder.graph_directory / "words.txt",
                phone_table=self._streams[0].recognizer.phone_table,
                lang_directory=first_set.lang_directory,
                ignored_words=first_set.config.ignore,
            )
        is_windowed = self._options.window is not None or self._options.has_select_option("--window")
        writes_data = self._has_one_model and not is_windowed
        return SelectionScoringTask(
            output_directory=output_directory,
            shards=tuple(shards),
            streams=tuple(ScoredStream(item.name, item.output_directory) for item in self._sets),
            token_type=first_set.token_type,
            channel_directories=tuple(stream.data_directory for stream in self._streams) if writes_data else (),
            fused_vocabulary=vocabulary,
        )


def _create_stream_input(evaluation_set: EvaluationSet) -> StreamInput:
    inference = evaluation_set.inference
    if not isinstance(inference.recognizer, KaldiRecognizer):
        raise InputError(f"{evaluation_set.name}: it has no Kaldi model to run; pass its posteriors to mtd-select")
    return StreamInput(inference.measured_corpus.table_directory, inference.recognizer)


def _compute_digest(path: Path) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
