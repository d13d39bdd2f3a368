"""The per-utterance data behind a set's page and its rows in the overview."""

from dataclasses import dataclass

import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.tables import read_result_table
from kaldi_mtd.prediction.records import TargetPrediction
from kaldi_mtd.report.headline import MeasuredRate, get_primary_prediction, list_measured_rates
from kaldi_mtd.report.page_data import ColumnSpec, ColumnType, SortDirection, SortOrder, get_interval_columns
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage

PREDICTED_COLUMN = "predicted"
ACTUAL_COLUMN = "actual"  # the measured value of the predicted rate
PREDICTION_COLUMNS = (*get_interval_columns(PREDICTED_COLUMN), ACTUAL_COLUMN)

_KEY_COLUMNS = ("utt", "speaker", "condition")
_UNKNOWN_VALUE = "unknown"


@dataclass(frozen=True)
class Ranking:
    """The column that orders utterances, speakers or conditions from worst to best."""

    column: str
    is_mu: bool  # for mu, lower is worse; for an error rate, higher is worse

    @property
    def sort_order(self) -> SortOrder:
        """Worst first, for a table that has this column directly after its names."""
        return SortOrder(column_index=1, direction=SortDirection.ASCENDING if self.is_mu else SortDirection.DESCENDING)

    def compute_severity(self, frame: pd.DataFrame) -> pd.Series[float]:
        """Return a score for each row that is higher for worse rows."""
        return -frame[self.column] if self.is_mu else frame[self.column]


@dataclass(frozen=True, kw_only=True)
class ReportDataset:
    """One set's utterances.

    Attributes:
        result: The set's results.
        utterances: Our own columns of per_utt.tsv and, if there is a prediction, `PREDICTION_COLUMNS`; indexed by id.
        metadata: The user's columns of per_utt.tsv as text. They are separate because they may have any name.
        rates: The measured error rates, the primary one first.
        prediction: The primary prediction.
    """

    result: SetResult
    utterances: pd.DataFrame
    metadata: pd.DataFrame
    rates: list[MeasuredRate]
    prediction: TargetPrediction | None

    @property
    def mu_column(self) -> str:
        return f"mu_{self.result.primary_source}"

    @property
    def degradation_column(self) -> str:
        return f"degradation_{self.result.primary_source}"

    @property
    def label_by_rate_column(self) -> dict[str, str]:
        """Such as {"wer": "CER", "per": "PER"}."""
        return {rate.columns.rate: rate.label for rate in self.rates}

    def select_ranking(self, frame: pd.DataFrame, mu_column: str) -> Ranking:
        """Rank the rows of `frame` by measured error, or else by predicted error, or else by `mu_column`."""
        for column in (*self.label_by_rate_column, PREDICTED_COLUMN):
            if has_values(frame, column):
                return Ranking(column, is_mu=False)
        return Ranking(mu_column, is_mu=True)

    def list_rate_specs(self, measured_type: ColumnType) -> list[ColumnSpec]:
        """Return the table columns of the measured rates and of the predicted rate."""
        specs = [ColumnSpec(rate.columns.rate, rate.label, measured_type) for rate in self.rates]
        if self.prediction is not None:
            specs.append(ColumnSpec(PREDICTED_COLUMN, f"predicted {self.prediction.title}", ColumnType.RATE))
        return specs


def has_values(frame: pd.DataFrame, column: str) -> bool:
    return column in frame and bool(frame[column].notna().any())


def read_report_dataset(result: SetResult) -> ReportDataset:
    """Read per_utt.tsv and the primary prediction's table. Raises InputError unless stage 5 has run."""
    result.require_stage(Stage.CORRELATE)
    assert result.correlation_summary is not None
    metadata_columns = list(result.correlation_summary.metadata_columns)
    path = result.directory / "per_utt.tsv"
    text_columns = [*_KEY_COLUMNS, *metadata_columns]
    table = read_result_table(path, text_columns=text_columns)
    for column in text_columns:
        if column not in table:
            raise InputError(f"{path}: the column {column!r} is missing; run stage 5 again")
    table = table.set_index("utt")

    utterances = table.drop(columns=metadata_columns)
    utterances = utterances.fillna({"speaker": _UNKNOWN_VALUE, "condition": _UNKNOWN_VALUE})
    prediction = get_primary_prediction(result)
    if prediction is not None:
        utterances = utterances.join(_read_in_range_predictions(result, prediction))
    return ReportDataset(
        result=result,
        utterances=utterances,
        metadata=table[metadata_columns],
        rates=list_measured_rates(result),
        prediction=prediction,
    )


def _read_in_range_predictions(result: SetResult, prediction: TargetPrediction) -> pd.DataFrame:
    table = read_result_table(result.directory / prediction.file, text_columns=["utt", "in_range"]).set_index("utt")
    in_range_rows = table.loc[table["in_range"] == "True", ["predicted", "low", "high", "actual"]]
    return in_range_rows.set_axis(list(PREDICTION_COLUMNS), axis="columns")
