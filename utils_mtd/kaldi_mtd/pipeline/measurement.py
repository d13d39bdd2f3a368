"""The task that runs a recogniser over one shard: curves, measures and, from the same forward pass, the alignment."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import override

from kaldi_mtd.arrays import Array
from kaldi_mtd.corpus.protocol import Shard
from kaldi_mtd.corpus.types import AnyCorpus
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.data_directory import read_durations
from kaldi_mtd.io.dependencies import Dependency, list_script_dependencies
from kaldi_mtd.io.files import read_json, write_json
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.text import read_map
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.measures.feature import FeatureMeasure
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.measures.posterior import PosteriorMeasure
from kaldi_mtd.measures.protocol import FrameSequence, MeasureSource
from kaldi_mtd.measures.table import write_measures
from kaldi_mtd.measures.training import TrainingStatistics
from kaldi_mtd.pipeline.shard_task import ShardTask
from kaldi_mtd.pipeline.task import TaskContext
from kaldi_mtd.recognizers.kaldi.alignment import KaldiAligner
from kaldi_mtd.recognizers.kaldi.recognizer import ModelOutput
from kaldi_mtd.recognizers.protocol import Capability, Recognizer
from kaldi_mtd.recognizers.types import AnyRecognizer

ALIGNMENT_FILE_NAME = "alignment.ctm"
STATISTICS_FILE_NAME = "statistics.json"

# Window length, snipped edges and a network's context make the frames differ from the duration by up to the sum of:
_EDGE_SECONDS = 0.12
_EDGE_FRAMES = 3
_RELATIVE_TOLERANCE = 0.03

type KeyedFrames = Iterable[tuple[str, FrameSequence]]


def get_curve_archive(directory: Path, source: MeasureSource) -> Path:
    return directory / f"{source}.ark"


def get_measure_table(directory: Path, source: MeasureSource) -> Path:
    return directory / f"{source}.tsv"


class MeasurementTask(ShardTask, frozen=True, kw_only=True):
    """Writes a curve archive per source, with a table of measures or, for a training reference, statistics."""

    name_prefix = "measure"

    corpus: AnyCorpus
    has_features: bool
    feature_shift: float | None
    recognizer: AnyRecognizer | None
    aligner: KaldiAligner | None
    floor: float
    is_training_reference: bool
    training_statistics_file: Path | None  # the training reference's, which exists only if it has posteriors

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        yield from (self.shard.get_path(name) for name in ("utt2spk", "utt2dur"))
        yield from self.corpus.list_shard_dependencies(self.shard, shell)
        for recognizer in (self.recognizer, self.aligner.recognizer if self.aligner else None):
            if recognizer is not None:
                yield from list_recognizer_dependencies(recognizer, self.shard, shell)
        if self.aligner is not None:
            yield from self.aligner.list_dependencies(self.shard)
        if self.training_statistics_file is not None:
            yield self.training_statistics_file

    @override
    def run(self, context: TaskContext) -> None:
        directory = self.create_staged_directory(context)
        durations = _DurationChecker(self.shard, self.corpus.table_directory)
        if self.has_features:
            features = self._read_features(durations, context.shell)
            self._write_source(directory, MeasureSource.FEATURES, features, FeatureMeasure().compute)
        with ExitStack() as stack:
            align = None
            if self.aligner is not None:
                ctm_file = directory / ALIGNMENT_FILE_NAME
                align = stack.enter_context(self.aligner.open_input(self.shard, ctm_file, context.shell))
            shares_pass = self.recognizer is not None and Capability.LOG_LIKELIHOODS in self.recognizer.capabilities
            if self.recognizer is not None:
                posteriors = self._recognize(self.recognizer, durations, align, context.shell)
                self._write_posteriors(directory, self.recognizer, posteriors)
            if self.aligner is not None and align is not None and not shares_pass:
                for key, scores in self.aligner.recognizer.compute_scores(
                    self.shard, context.shell, ModelOutput.DECODING
                ):
                    align(key, scores)

    def _read_features(self, durations: _DurationChecker, shell: ShellContext) -> KeyedFrames:
        specifier = self.corpus.get_feature_specifier(self.shard)
        if specifier is None:
            return
        reader = FrameReader(specifier, InputType.FEATURES, self.feature_shift, context=shell)
        for key, matrix in reader.read_stored(durations.shard_ids):
            values = reader.interpret_matrix(key, matrix)
            with add_error_context(f"the features of {self.corpus.description}", key):
                frames = FrameSequence.from_features(values, reader.frame_shift)
                durations.check_duration(key, frames)
            yield key, frames

    def _recognize(
        self,
        recognizer: Recognizer,
        durations: _DurationChecker,
        align: Callable[[str, Array], None] | None,
        shell: ShellContext,
    ) -> KeyedFrames:
        for recognition in recognizer.recognize(self.shard, shell):
            key = recognition.utterance_id
            if align is not None and recognition.log_likelihoods is not None:
                align(key, recognition.log_likelihoods)
            if (posteriors := recognition.posteriors) is not None:
                with add_error_context(recognizer.description, key):
                    frames = FrameSequence.from_posteriors(posteriors.probabilities, posteriors.frame_shift, self.floor)
                    durations.check_duration(key, frames)
                yield key, frames

    def _write_posteriors(self, directory: Path, recognizer: Recognizer, posteriors: KeyedFrames) -> None:
        if self.is_training_reference:
            posteriors = self._accumulate_statistics(posteriors, directory / STATISTICS_FILE_NAME)
        training = None
        if self.training_statistics_file is not None and self.training_statistics_file.is_file():
            training = TrainingStatistics.from_json(read_json(self.training_statistics_file))
        measure = PosteriorMeasure(
            floor=self.floor,
            silence_columns=recognizer.silence_columns,
            training=training,
            settings=recognizer.compute_fingerprint(),
        )
        self._write_source(directory, MeasureSource.POSTERIORS, posteriors, measure.compute)

    def _accumulate_statistics(self, posteriors: KeyedFrames, path: Path) -> KeyedFrames:
        """Pass `posteriors` through, and write the sum of their statistics at the end."""
        total = None
        for key, frames in posteriors:
            if len(frames.values):
                statistics = TrainingStatistics.from_posteriors(frames.values, frames.frame_shift, self.floor)
                total = statistics if total is None else total + statistics
            yield key, frames
        if total is not None:
            write_json(path, total.to_json())

    def _write_source(
        self,
        directory: Path,
        source: MeasureSource,
        sequences: KeyedFrames,
        compute_row: Callable[[FrameSequence], MeasureRow],
    ) -> None:
        rows = []
        with TableWriter(f"ark:{get_curve_archive(directory, source)}") as curves:
            for key, frames in sequences:
                curves.write(key, frames.curve.to_matrix())
                if len(frames.values) and not self.is_training_reference:
                    with add_error_context(self.corpus.description, key):
                        rows.append((key, compute_row(frames)))
        if not self.is_training_reference:
            write_measures(get_measure_table(directory, source), rows)


def list_recognizer_dependencies(recognizer: Recognizer, shard: Shard, shell: ShellContext) -> Iterator[Dependency]:
    yield from recognizer.list_dependencies(shard, shell)
    if recognizer.model_file is not None:
        yield recognizer.model_file
    for name in recognizer.get_scripts():
        yield from list_script_dependencies(shard.get_path(name), shell)


class _DurationChecker:
    """Checks frame counts against durations. An utterance with no recorded duration takes that of its features."""

    def __init__(self, shard: Shard, table_directory: Path) -> None:
        self.shard_ids = set(read_map(shard.get_path("utt2spk")))
        self._durations = read_durations(shard.directory)
        self._table_directory = table_directory

    @cached_property
    def _corpus_durations(self) -> dict[str, float]:
        """For lattices, whose files are not divided as the shards are."""
        return read_durations(self._table_directory)

    def check_duration(self, key: str, frames: FrameSequence) -> None:
        frame_count = len(frames.values)
        if frame_count == 0:
            return
        durations = self._durations if key in self.shard_ids else self._corpus_durations
        expected = durations.setdefault(key, frames.duration)
        tolerance = _EDGE_SECONDS + _EDGE_FRAMES * frames.frame_shift + _RELATIVE_TOLERANCE * expected
        if abs(frames.duration - expected) > tolerance:
            raise InputError(
                f"{frame_count} frames of {1000 * frames.frame_shift:g} ms make {frames.duration:.2f} s, but the "
                f"utterance lasts {expected:.2f} s; if its frames are about {1000 * expected / frame_count:.0f} ms "
                "apart, pass that to --frame-shift, in seconds"
            )
