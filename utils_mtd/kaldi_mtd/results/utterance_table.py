"""The layout of per_utt.tsv: each utterance's measures, errors and metadata in one row."""

from collections.abc import Mapping

import msgspec
import numpy as np
import pandas as pd

from kaldi_mtd.corpus.keyed_tables import join_tables
from kaldi_mtd.measures.columns import is_detail_column
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.mtd.curve import degradation
from kaldi_mtd.results.summaries import SourceMetrics

# Every per_utt.tsv starts with these columns, which are empty if the set lacks their inputs.
LEADING_COLUMNS = (
    "speaker",
    "duration",
    "mu_feats",
    "mu_post",
    "phone_errors",
    "phones",
    "per",
    "word_errors",
    "words",
    "wer",
)
_COUNT_COLUMNS_BY_RATE = {"per": ("phone_errors", "phones"), "wer": ("word_errors", "words")}
_DECIMALS = 6


class UtteranceTable(msgspec.Struct, frozen=True, kw_only=True):
    table: pd.DataFrame  # indexed by utterance id
    measure_columns: tuple[str, ...]
    metadata_columns: tuple[str, ...]


def build_utterance_table(
    *,
    metadata: pd.DataFrame,
    measures: pd.DataFrame,
    counts: pd.DataFrame | None,
    metrics: Mapping[MeasureSource, SourceMetrics],
) -> UtteranceTable:
    """Join tables that are indexed by utterance id, and add the error rates and degradations.

    Args:
        metadata: The table of build_metadata_table. Its rows are those of the result.
        measures: measures.tsv.
        counts: errors/counts.tsv, or None if the set is not scored.
        metrics: The set's pooled metrics, for mu of the training data.
    """
    durations = metadata["duration"].fillna(measures["duration"])
    measures = measures[[name for name in measures.columns if name != "duration" and not is_detail_column(name)]]
    if "mu_plp" in metadata:  # it needs the audio, so stage 1 computes it and stores it as utt2mu_plp
        measures = measures.assign(mu_plp=pd.to_numeric(metadata["mu_plp"], errors="coerce"))

    table = measures if counts is None else measures.join(counts, how="outer")
    table = table.reindex(index=metadata.index, columns=list(LEADING_COLUMNS))
    table["speaker"] = metadata["speaker"]
    table["duration"] = durations
    for rate_column, (error_column, length_column) in _COUNT_COLUMNS_BY_RATE.items():
        positive_lengths = table[length_column].where(table[length_column] > 0)
        table[rate_column] = (table[error_column] / positive_lengths).round(_DECIMALS)
        table = table.astype({error_column: "Int64", length_column: "Int64"})
    for source in (MeasureSource.FEATURES, MeasureSource.POSTERIORS):
        mu_train = metrics[source].mu_train if source in metrics else None
        degradations = degradation(mu_train or np.nan, table[f"mu_{source}"].to_numpy(float))
        table[f"degradation_{source}"] = degradations.round(_DECIMALS)
    table = table.join(measures.drop(columns=list(LEADING_COLUMNS), errors="ignore"))
    table["condition"] = metadata["condition"]

    other_metadata = metadata.drop(columns=["speaker", "duration", "condition", "mu_plp"], errors="ignore")
    joined = join_tables(table, other_metadata, "meta")
    return UtteranceTable(
        table=joined,
        measure_columns=tuple(measures.columns),
        metadata_columns=tuple(joined.columns[len(table.columns) :]),
    )
