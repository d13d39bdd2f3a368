"""Select the figures of a set's page, and prepare the data of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from kaldi_mtd.exceptions import InputError, add_error_context
from kaldi_mtd.io.kaldi_tables import ObjectReader
from kaldi_mtd.io.specifiers import split_offset
from kaldi_mtd.io.text import read_map
from kaldi_mtd.measures.curves import read_curves
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.mtd.curve import MU_LAG_RANGE, Curve, pool
from kaldi_mtd.report import plots
from kaldi_mtd.report.conditions import sort_conditions, split_into_batches
from kaldi_mtd.report.dataset import ACTUAL_COLUMN, PREDICTED_COLUMN, ReportDataset, has_values
from kaldi_mtd.report.figure import MAX_SERIES, FigureLabels
from kaldi_mtd.report.files import CURVE_SOURCES
from kaldi_mtd.statistics.records import Coefficient, Correlation, GroupType, find_overall_correlation

MAX_CONDITIONS = 36
MAX_CURVES_PER_CONDITION = 500
SOURCE_NAMES = {MeasureSource.POSTERIORS: "posteriors", MeasureSource.FEATURES: "features"}

_PLOTTED_MEASURES = ("mu_post", "mu_feats", "mu_plp", "mu_sd")
_SOURCE_BY_MEASURE = {f"mu_{source}": source for source in CURVE_SOURCES}


@dataclass(frozen=True, kw_only=True)
class Gallery:
    """The figures of each part of the page, as paths without an extension."""

    curves: list[Path]
    histograms: list[Path]
    changes: list[Path]
    durations: list[Path]
    predictions: list[Path]

    @property
    def has_figures(self) -> bool:
        return any((self.curves, self.histograms, self.changes, self.durations, self.predictions))


@dataclass(frozen=True, kw_only=True)
class GalleryWriter:
    """Writes a set's figures into `output_directory`.

    Attributes:
        condition_pools: The result of `pool_utterances` by condition.
        correlations: The correlations with the one error rate that is plotted. Empty for an unscored set.
    """

    dataset: ReportDataset
    condition_pools: pd.DataFrame
    correlations: Sequence[Correlation]
    output_directory: Path

    def write_figures(self) -> Gallery:
        changes = list(self._plot_changes())
        predictions = list(self._plot_predictions())
        histograms: list[Path] = []  # only where there are no errors to plot against
        if not predictions:
            histograms += self._plot_prediction_histogram()
        if not changes:
            histograms += self._plot_mu_histogram()
        return Gallery(
            curves=list(self._plot_curves()),
            histograms=histograms,
            changes=changes,
            durations=list(self._plot_duration_correlations()),
            predictions=predictions,
        )

    @cached_property
    def _conditions(self) -> list[str]:
        return sort_conditions(self.condition_pools["utterances"].nlargest(MAX_CONDITIONS).index)

    @property
    def _rate_column(self) -> str:
        return self.correlations[0].target

    @property
    def _rate_label(self) -> str:
        return self.dataset.label_by_rate_column[self._rate_column]

    def _iterate_batches(self, name: str) -> Iterator[tuple[Path, list[str]]]:
        """Yield the stem and the conditions of each figure of a series: `name`, `name`_2 and so on."""
        for index, conditions in enumerate(split_into_batches(self._conditions, MAX_SERIES)):
            suffix = f"_{index + 1}" if index > 0 else ""
            yield self.output_directory / f"{name}{suffix}", conditions

    def _plot_curves(self) -> Iterator[Path]:
        for source in CURVE_SOURCES:
            if self.dataset.result.get_metrics(source).mu is None:
                continue
            directory = self.dataset.result.directory / source
            curves_by_condition = _read_condition_curves(directory, self._sample_utterances(source))
            training_curve = dict(read_curves(f"ark:{directory / 'pooled.ark'}")).get("train")
            divisor = _compute_curve_divisor(curves_by_condition, training_curve)
            title = f"M(Δt) from {SOURCE_NAMES[source]}"
            for stem, conditions in self._iterate_batches(f"curves_{source}"):
                batch = {name: curves_by_condition[name] for name in conditions if name in curves_by_condition}
                if batch:
                    plots.plot_curves(stem, title, batch, training_curve=training_curve, divisor=divisor)
                    yield stem

    def _sample_utterances(self, source: MeasureSource) -> pd.Series[str]:
        """Return the conditions of a random sample of the utterances that have a mu, indexed by id."""
        utterances = self.dataset.utterances
        conditions = utterances.loc[utterances[f"mu_{source}"].notna(), "condition"].sample(frac=1, random_state=0)
        conditions = conditions[conditions.isin(self._conditions)]
        return conditions.groupby(conditions).head(MAX_CURVES_PER_CONDITION)

    def _plot_changes(self) -> Iterator[Path]:
        if not self.correlations:
            return
        utterances = self.dataset.utterances
        for measure in _PLOTTED_MEASURES:
            correlation = find_overall_correlation(self.correlations, measure, self._rate_column)
            if correlation is None or correlation.pearson.r is None:
                continue
            reference_value, reference_name = self._select_reference(measure)
            if np.isnan(reference_value) or reference_value <= 0:
                continue
            points = self._build_points(utterances[measure] / reference_value - 1, utterances[self._rate_column])
            labels = FigureLabels(
                title=f"{measure}: r = {correlation.pearson.r:+.2f} over the whole set".replace("-", "−"),
                x_axis=f"Change in {measure} from {reference_name} (%)",
                y_axis=f"{self._rate_label} of an utterance (%)",
            )
            for stem, conditions in self._iterate_batches(f"change_{measure}"):
                plots.plot_ellipses(stem, labels, points, conditions)
                yield stem

    def _select_reference(self, measure: str) -> tuple[float, str]:
        """Return the value that changes in `measure` are relative to, and its description."""
        source = _SOURCE_BY_MEASURE.get(measure)
        training_value = None if source is None else self.dataset.result.get_metrics(source).mu_train
        if training_value:
            return training_value, "training"
        utterances = self.dataset.utterances
        best_condition = self.condition_pools[self._rate_column].idxmin()
        mean = float(utterances.loc[utterances["condition"] == best_condition, measure].mean())
        return mean, "the best condition" if len(self.condition_pools) > 1 else "the set's mean"

    def _build_points(self, x_fractions: pd.Series[float], y_fractions: pd.Series[float]) -> pd.DataFrame:
        conditions = self.dataset.utterances["condition"]
        return pd.DataFrame({"x": 100 * x_fractions, "y": 100 * y_fractions, "condition": conditions})

    def _plot_duration_correlations(self) -> Iterator[Path]:
        coefficients_by_measure: dict[str, dict[str, Coefficient]] = {}
        for measure in _PLOTTED_MEASURES:
            for correlation in self.correlations:
                if correlation.measure == measure and correlation.group_type is GroupType.DURATION:
                    coefficients_by_measure.setdefault(measure, {})[correlation.group] = correlation.pearson
        if coefficients_by_measure:
            stem = self.output_directory / "by_length"
            plots.plot_duration_correlations(stem, self._rate_label, coefficients_by_measure)
            yield stem

    def _plot_predictions(self) -> Iterator[Path]:
        prediction = self.dataset.prediction
        utterances = self.dataset.utterances
        if prediction is None or not has_values(utterances, ACTUAL_COLUMN):
            return
        points = self._build_points(utterances[ACTUAL_COLUMN], utterances[PREDICTED_COLUMN])
        for stem, conditions in self._iterate_batches("predicted"):
            plots.plot_predictions(stem, prediction.title, points, self.condition_pools.loc[conditions])
            yield stem

    def _plot_prediction_histogram(self) -> Iterator[Path]:
        prediction = self.dataset.prediction
        if prediction is None or not has_values(self.dataset.utterances, PREDICTED_COLUMN):
            return
        stem = self.output_directory / "spread_predicted"
        percentages = 100 * self.dataset.utterances[PREDICTED_COLUMN]
        x_label = f"Predicted {prediction.title} (%)"
        plots.plot_histogram(stem, percentages, title="Predicted error of each utterance", x_label=x_label)
        yield stem

    def _plot_mu_histogram(self) -> Iterator[Path]:
        result = self.dataset.result
        column = self.dataset.mu_column
        if not has_values(self.dataset.utterances, column):
            return
        stem = self.output_directory / "spread_mu"
        plots.plot_histogram(
            stem,
            self.dataset.utterances[column],
            title="μ of each utterance",
            x_label=f"{column} (lower is worse)",
            training_value=result.get_metrics(result.primary_source).mu_train,
        )
        yield stem


def _read_condition_curves(directory: Path, condition_by_id: pd.Series[str]) -> dict[str, list[Curve]]:
    """Read the curves of the given utterances from mtd.ark.

    Only the offsets of mtd.scp are used: its paths are wrong once the results have been moved.
    """
    archive = directory / "mtd.ark"
    script_path = directory / "mtd.scp"
    location_by_id = read_map(script_path)
    curves_by_condition: dict[str, list[Curve]] = {}
    with ObjectReader() as reader:
        for utterance_id, condition in zip(condition_by_id.index, condition_by_id, strict=True):
            if utterance_id not in location_by_id:
                raise InputError(f"{script_path}: key {utterance_id} is missing; run stage 3 again")
            _, offset = split_offset(location_by_id[utterance_id])
            with add_error_context(archive, utterance_id):
                curve = Curve.from_matrix(reader.read(f"{archive}:{offset}"))
            curves_by_condition.setdefault(condition, []).append(curve)
    return curves_by_condition


def _compute_curve_divisor(curves_by_condition: Mapping[str, Sequence[Curve]], training_curve: Curve | None) -> float:
    """Return the value at 200 ms of the training curve, or else of the highest condition.

    As in the paper, all curves share it: dividing each by its own value would hide the decrease that noise causes.
    """
    reference_curves = map(pool, curves_by_condition.values()) if training_curve is None else [training_curve]
    values = [float(np.interp(MU_LAG_RANGE[0], curve.lags, curve.values)) for curve in reference_curves]
    return max(values, default=0) or 1
