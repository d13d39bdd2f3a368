"""Confidence measures of Kaldi's word lattices, from the confusion networks of its minimum Bayes risk decoder."""

import math
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.kaldi_objects import read_tokens
from kaldi_mtd.io.kaldi_tables import read_records
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.measures.columns import MeasureRow
from kaldi_mtd.measures.protocol import ColumnTransform, MeasureColumn, MeasureSource
from kaldi_mtd.measures.rows import declare_settings_column, format_settings

# Not a set's best LM weight, which takes transcripts to choose. Chain lattices are stored at this scale too.
ACOUSTIC_SCALE = 0.1

_SOURCE = MeasureSource.LATTICES
_PRUNING_BEAM = 5  # the beam with which Kaldi's scoring scripts prune before they compute confidences
_EPSILON_WORD_ID = 0
_HIGH_CONFIDENCE = 0.95


class ConfusionBin(NamedTuple):
    """The competing words at one position, most probable first. Word 0 is epsilon: no word."""

    word_ids: Sequence[int]
    posteriors: Sequence[float]


type ConfusionNetwork = Sequence[ConfusionBin]


@dataclass(frozen=True, kw_only=True)
class LatticeMeasure:
    """The `_lat` columns. `settings` are added to the cell that a calibration compares with its own."""

    source: ClassVar[MeasureSource] = _SOURCE
    columns: ClassVar[tuple[MeasureColumn, ...]] = (
        MeasureColumn("confidence_lat", _SOURCE),
        MeasureColumn("least_confidence_lat", _SOURCE),
        MeasureColumn("risk_lat", _SOURCE),
        MeasureColumn("entropy_lat", _SOURCE),
        MeasureColumn("words_lat", _SOURCE, transform=ColumnTransform.LOG),
        MeasureColumn("sure_words_lat", _SOURCE, transform=ColumnTransform.LOG),
        declare_settings_column(_SOURCE),
    )

    settings: Mapping[str, object] = field(default_factory=dict)

    def compute(self, network: ConfusionNetwork) -> MeasureRow:
        """Return the cells of one utterance. `confidence_lat` is Kaldi's mean word confidence, or 0 with no words."""
        confidences = []
        risk = 0.0
        entropy = 0.0
        for word_ids, posteriors in network:
            if word_ids[0] != _EPSILON_WORD_ID:
                confidences.append(posteriors[0])
            risk += 1 - posteriors[0]
            for posterior in posteriors:
                if posterior > 0:
                    entropy -= posterior * math.log(posterior)
        denominator = max(len(confidences), 1)
        return {
            "confidence_lat": sum(confidences) / denominator,
            "least_confidence_lat": min(confidences, default=0.0),
            "risk_lat": risk / denominator,
            "entropy_lat": entropy / denominator,
            "words_lat": len(confidences),
            "sure_words_lat": sum(confidence > _HIGH_CONFIDENCE for confidence in confidences),
            "settings_lat": format_settings(self.settings),
        }


def read_lattice_measures(
    rspecifier: str, acoustic_scale: float = ACOUSTIC_SCALE, *, context: ShellContext = PROCESS_CONTEXT
) -> Iterator[tuple[str, MeasureRow]]:
    """Yield the key and the `_lat` cells of each lattice in a table such as `ark:gunzip -c lat.1.gz |`."""
    measure = LatticeMeasure(settings={"acoustic_scale": f"{acoustic_scale:g}"})
    for key, network in read_confusion_networks(rspecifier, acoustic_scale, context=context):
        yield key, measure.compute(network)


def read_confusion_networks(
    rspecifier: str, acoustic_scale: float = ACOUSTIC_SCALE, *, context: ShellContext = PROCESS_CONTEXT
) -> Iterator[tuple[str, ConfusionNetwork]]:
    """Yield the key and the confusion network of each lattice in a table."""
    _require_kaldi(context)
    scale_option = f"--acoustic-scale={acoustic_scale}"
    network_rspecifier = (
        "ark:exec 2> >(grep -E '^(ERROR|WARNING)' >&2); "  # lattice-prune logs a line per utterance
        f"lattice-prune {scale_option} --beam={_PRUNING_BEAM} {shlex.quote(rspecifier)} ark:- | "
        f"lattice-mbr-decode {scale_option} ark:- ark:/dev/null '' ark,t:- |"
    )
    try:
        for key, tokens in read_records(network_rspecifier, read_tokens, context=context):
            yield key, _parse_confusion_network(tokens)
    except InputError as error:
        raise InputError(
            f"{rspecifier}: not a complete table of lattices with unique keys; see Kaldi's message"
        ) from error


def _require_kaldi(context: ShellContext) -> None:
    search_directories = [context.resolve_path(directory) for directory in os.get_exec_path(context.environment)]
    search_path = os.pathsep.join(map(str, search_directories))
    if shutil.which("lattice-mbr-decode", path=search_path) is None:
        raise InputError("lattices need Kaldi's lattice-mbr-decode, which is not on the PATH; source path.sh")


def _parse_confusion_network(tokens: Sequence[str]) -> ConfusionNetwork:
    """Parse `[ word posterior word posterior ... ] [ ... ]`."""
    network = []
    for bin_text in " ".join(tokens).split("]"):
        fields = bin_text.split()[1:]
        if fields:
            word_ids = list(map(int, fields[::2]))
            posteriors = list(map(float, fields[1::2]))
            network.append(ConfusionBin(word_ids, posteriors))
    return network
