"""Compute every label-free measure, a row per utterance, for mtd-calibrate and mtd-predict.

The input is a table of frame posteriors or a Lhotse manifest; with --input=features it is features alone.
A measure's name ends in its source: _post, _feats or _lat. A cell is empty where an utterance is too short for it.

examples:
  mtd-measures --silence-columns=0:1 scp:phone_post.scp measures.tsv
  mtd-measures --features=scp:data/test/feats.scp --train=scp:train_post.scp \\
    --lattices='ark:gunzip -c exp/tdnn/decode_test/lat.*.gz |' scp:phone_post.scp measures.tsv
  mtd-measures --input=features scp:data/test/feats.scp measures.tsv
"""

import argparse
import json
import logging
import math
from collections.abc import Iterable, Iterator, Mapping

from kaldi_mtd.arrays import Array
from kaldi_mtd.cli.common import ToolParser, define_tool, parse_column_indices, show_progress
from kaldi_mtd.cli.frame_options import add_frame_options, create_frame_reader
from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.kaldi_objects import SparsePosterior
from kaldi_mtd.io.overwrite import require_distinct_output
from kaldi_mtd.io.parallel import can_parallelize, map_table
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.measures.feature import FeatureMeasure
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.measures.lattice import ACOUSTIC_SCALE, read_lattice_measures
from kaldi_mtd.measures.posterior import PosteriorMeasure
from kaldi_mtd.measures.protocol import FrameSequence, Measure
from kaldi_mtd.measures.table import write_measures
from kaldi_mtd.measures.training import TrainingStatistics
from kaldi_mtd.mtd.distance import DEFAULT_FRAME_SHIFT

logger = logging.getLogger(__name__)

type RowsByKey = Mapping[str, MeasureRow]


@define_tool("mtd-measures")
def main(parser: ToolParser) -> None:
    arguments = _parse_arguments(parser)
    inputs = [arguments.rspecifier, arguments.train, arguments.features, arguments.lattices]
    require_distinct_output(arguments.measures, inputs)

    require_posteriors = arguments.input != InputType.FEATURES
    reader = create_frame_reader(arguments.rspecifier, arguments, require_posteriors=require_posteriors)
    measure = _create_measure(arguments)
    merger = _RowMerger(arguments.rspecifier, _read_additional_tables(arguments))
    rows = merger.merge_rows(_compute_rows(reader, measure, arguments.second_core))
    row_count = write_measures(arguments.measures, rows)

    summary = [f"done {row_count} utterances"]
    summary += [f"{count} {reason}" for reason, count in merger.incomplete_counts.items() if count > 0]
    logger.info("%s", "; ".join(summary))


def _parse_arguments(parser: ToolParser) -> argparse.Namespace:
    add_frame_options(parser)
    parser.add_argument(
        "--silence-columns",
        type=parse_column_indices,
        default=[],
        metavar="I:J:...",
        help="a list of silence or blank columns, from 0 (default: each utterance's most probable class)",
    )
    parser.add_argument("--train", metavar="RSPECIFIER", help="posteriors of training data: adds mu_sd and m_delta")
    parser.add_argument(
        "--features", metavar="RSPECIFIER", help="features of the same utterances: adds the _feats measures"
    )
    parser.add_argument(
        "--features-frame-shift",
        type=float,
        metavar="S",
        help=f"for --features (default: {DEFAULT_FRAME_SHIFT}, or the value in the cut manifest)",
    )
    parser.add_argument("--lattices", metavar="RSPECIFIER", help="word lattices: adds the _lat measures; needs Kaldi")
    parser.add_argument(
        "--acoustic-scale", type=float, default=ACOUSTIC_SCALE, help="for --lattices (default: %(default)s)"
    )
    parser.add_second_core_option()
    parser.add_argument("rspecifier")
    parser.add_argument("measures", metavar="measures.tsv")
    return parser.parse_arguments()


def _create_measure(arguments: argparse.Namespace) -> Measure[FrameSequence]:
    if arguments.input == InputType.FEATURES:
        if arguments.train:
            raise InputError("--train needs posteriors, but --input=features was given; remove one of them")
        return FeatureMeasure()
    training = None
    if arguments.train:
        training = _read_training_statistics(create_frame_reader(arguments.train, arguments, require_posteriors=True))
    return PosteriorMeasure(floor=arguments.floor, silence_columns=arguments.silence_columns, training=training)


def _read_training_statistics(reader: FrameReader) -> TrainingStatistics:
    total = None
    for _, probabilities in _read_dense_frames(reader):
        if len(probabilities) == 0:
            continue
        statistics = TrainingStatistics.from_posteriors(probabilities, reader.frame_shift, reader.floor)
        total = statistics if total is None else total + statistics
    if total is None:
        raise InputError(f"{reader.specifier}: the training reference has no frames; check --train")
    return total


def _read_additional_tables(arguments: argparse.Namespace) -> dict[str, RowsByKey]:
    """Return the rows of --features and --lattices, by option name."""
    tables: dict[str, RowsByKey] = {}
    if arguments.features:
        reader = FrameReader(arguments.features, InputType.FEATURES, arguments.features_frame_shift)
        tables["--features"] = dict(_compute_rows(reader, FeatureMeasure(), arguments.second_core))
    if arguments.lattices:
        tables["--lattices"] = dict(read_lattice_measures(arguments.lattices, arguments.acoustic_scale))
    return tables


def _read_dense_frames(reader: FrameReader) -> Iterator[tuple[str, Array]]:
    for key, matrix in show_progress(reader.read_stored()):
        if isinstance(matrix, SparsePosterior):
            raise InputError(
                f"{reader.specifier}: sparse Posteriors do not record their class count; "
                "pipe them through post-to-feats"
            )
        yield key, reader.interpret_matrix(key, matrix)


def _compute_rows(
    reader: FrameReader, measure: Measure[FrameSequence], allow_second_core: bool
) -> Iterator[tuple[str, MeasureRow]]:
    def compute_row(key: str, values: Array) -> MeasureRow:
        frames = FrameSequence(values, reader.frame_shift, reader.compute_curve(key, values))
        with add_error_context(reader.specifier, key):
            return measure.compute(frames)

    use_second_core = allow_second_core and can_parallelize(reader.specifier)
    return map_table(compute_row, _read_dense_frames(reader), use_second_core, _serialize_row, json.loads)


def _serialize_row(row: MeasureRow) -> bytes:
    return json.dumps(row).encode()


class _RowMerger:
    """Adds the cells of the additional tables to each row, and counts the rows that stay incomplete."""

    _TOO_SHORT = "are too short for mu"

    def __init__(self, specifier: str, tables: Mapping[str, RowsByKey]) -> None:
        self._specifier = specifier
        self._table_by_reason = {f"are not in {option}": table for option, table in tables.items()}
        self.incomplete_counts = dict.fromkeys((self._TOO_SHORT, *self._table_by_reason), 0)

    def merge_rows(self, rows: Iterable[tuple[str, MeasureRow]]) -> Iterator[tuple[str, MeasureRow]]:
        """Yield the merged rows. Raise InputError at the end if all of them are incomplete for the same reason."""
        row_count = 0
        for key, row in rows:
            self._merge_row(key, row)
            row_count += 1
            yield key, row
        for reason, count in self.incomplete_counts.items():
            if count > 0 and count == row_count:
                raise InputError(f"{self._specifier}: all {row_count} utterances, such as {key}, {reason}")

    def _merge_row(self, key: str, row: MeasureRow) -> None:
        mu_value = row.get("mu_post", row.get("mu_feats"))
        if mu_value is None or math.isnan(float(mu_value)):
            self.incomplete_counts[self._TOO_SHORT] += 1
        for reason, table in self._table_by_reason.items():
            if key not in table:
                self.incomplete_counts[reason] += 1
                continue
            for name, value in table[key].items():
                row.setdefault(name, value)  # the duration of the main input takes precedence
