"""A page's table of utterances, with their alignments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import kaldialign
import pandas as pd

from kaldi_mtd.diagnosis.records import TokenLevel
from kaldi_mtd.io.text import read_optional_map
from kaldi_mtd.measures.columns import HEADLINE_MEASURES
from kaldi_mtd.report.dataset import ReportDataset
from kaldi_mtd.report.headline import COLUMNS_BY_LEVEL
from kaldi_mtd.report.html import compute_embedded_size
from kaldi_mtd.report.page_data import ColumnSpec, ColumnType, TableData, build_table_data, list_leaf_utterances
from kaldi_mtd.results.scored_files import get_transcript_paths
from kaldi_mtd.trees.records import Diagnosis

MAX_ROWS = 10_000
MAX_BYTES = 4_500_000
WORST_ROW_COUNT = 500
MAX_ALIGNMENT_STEPS = 300
_ROWS_PER_LEAF = 10
_METADATA_PREFIX = "metadata:"  # a user's column may have the name of one of ours
_GAP_TOKEN = ""


@dataclass(frozen=True)
class TranscriptLines:
    """The references and hypotheses of one level by utterance id, each as tokens between spaces."""

    references: Mapping[str, str]
    hypotheses: Mapping[str, str]


type TranscriptsByLevel = Mapping[TokenLevel, TranscriptLines]


def read_transcripts(dataset: ReportDataset) -> TranscriptsByLevel:
    """Return the transcripts of each level that was scored, words first."""
    transcripts = {}
    for rate in dataset.rates:
        reference_path, hypothesis_path = get_transcript_paths(dataset.result.directory, rate.level)
        references = read_optional_map(reference_path)
        if references:
            transcripts[rate.level] = TranscriptLines(references, read_optional_map(hypothesis_path))
    return transcripts


def build_utterance_table(
    dataset: ReportDataset, transcripts: TranscriptsByLevel, diagnoses: Iterable[Diagnosis]
) -> TableData:
    """Return as many utterances as fit `MAX_ROWS` and `MAX_BYTES`. The first cell of a row is the utterance's id."""
    ranking = dataset.select_ranking(dataset.utterances, dataset.mu_column)
    utterance_ids = _select_utterances(ranking.compute_severity(dataset.utterances), diagnoses)
    frame = dataset.utterances.loc[utterance_ids].join(dataset.metadata.add_prefix(_METADATA_PREFIX))
    table = build_table_data(frame.reset_index(), _list_column_specs(dataset))

    rows = []
    byte_count = 0
    for utterance_id, cells in zip(utterance_ids, table.rows, strict=True):
        alignments = [_encode_alignment(lines, utterance_id) for lines in transcripts.values()]
        row = [*cells, alignments]
        byte_count += compute_embedded_size(row)
        if byte_count > MAX_BYTES:
            break
        rows.append(row)
    return TableData(
        columns=table.columns, rows=rows, sort_order=ranking.sort_order, alignment_levels=list(transcripts)
    )


def _select_utterances(severity: pd.Series[float], diagnoses: Iterable[Diagnosis]) -> list[str]:
    """Return ids in order of priority: the worst, then the first few of every leaf in turn, then a random sample."""
    worst_ids = severity.dropna().nlargest(WORST_ROW_COUNT).index
    nodes = chain.from_iterable(diagnosis.nodes for diagnosis in diagnoses)
    ids_by_leaf = [list_leaf_utterances(node)[:_ROWS_PER_LEAF] for node in nodes]
    leaf_ids = chain.from_iterable(zip_longest(*ids_by_leaf))  # padded with None, which is not in the index
    random_ids = severity.sample(min(len(severity), MAX_ROWS), random_state=0).index
    distinct_ids = dict.fromkeys(chain(worst_ids, leaf_ids, random_ids))
    return [utterance_id for utterance_id in distinct_ids if utterance_id in severity.index][:MAX_ROWS]


def _list_column_specs(dataset: ReportDataset) -> list[ColumnSpec]:
    specs = [
        ColumnSpec("utt", "utterance", ColumnType.TEXT),
        *dataset.list_rate_specs(ColumnType.PERCENT),
        ColumnSpec(dataset.mu_column, dataset.mu_column, ColumnType.NUMBER),
        ColumnSpec(dataset.degradation_column, "degradation", ColumnType.PERCENT),
        ColumnSpec("speaker", "speaker", ColumnType.FILTER),
    ]
    if dataset.utterances["condition"].nunique() > 1:
        specs.append(ColumnSpec("condition", "condition", ColumnType.FILTER))
    specs.append(ColumnSpec("duration", "seconds", ColumnType.NUMBER))
    specs += [ColumnSpec(_METADATA_PREFIX + name, name, ColumnType.TEXT) for name in dataset.metadata.columns]
    for columns in COLUMNS_BY_LEVEL.values():
        specs += [ColumnSpec(name, name, ColumnType.COUNT) for name in (columns.errors, columns.length)]
    specs += [ColumnSpec(name, name, ColumnType.NUMBER) for name in HEADLINE_MEASURES if name != dataset.mu_column]
    return specs


def _encode_alignment(lines: TranscriptLines, utterance_id: str) -> str | None:
    """Return space-separated steps: a correct token, or "reference<tab>hypothesis". None if it was not scored."""
    if utterance_id not in lines.references or utterance_id not in lines.hypotheses:
        return None
    reference_tokens = _split_tokens(lines.references[utterance_id])
    hypothesis_tokens = _split_tokens(lines.hypotheses[utterance_id])
    pairs = kaldialign.align(reference_tokens, hypothesis_tokens, _GAP_TOKEN)
    steps = [
        reference if reference == hypothesis else f"{reference}\t{hypothesis}"
        for reference, hypothesis in pairs[:MAX_ALIGNMENT_STEPS]
    ]
    if len(pairs) > MAX_ALIGNMENT_STEPS:
        steps.append(f"…({len(pairs) - MAX_ALIGNMENT_STEPS:,}\N{NO-BREAK SPACE}more)")
    return " ".join(steps)


def _split_tokens(line: str) -> Sequence[str]:
    """Split at ASCII spaces only: as in Kaldi, other Unicode whitespace is part of a token."""
    return [token for token in line.split(" ") if token]
