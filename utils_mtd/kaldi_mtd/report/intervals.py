"""Confidence intervals of pooled error rates."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

_UPPER_QUANTILE = 0.975  # of a two-sided 95% interval
_MIN_MARGIN_ERRORS = 3  # the rule of three: the upper 95% bound of a count that was observed to be 0


def compute_rate_intervals(
    *, errors: pd.Series, lengths: pd.Series, speakers: pd.Series, groups: pd.Series
) -> pd.DataFrame:
    """Return the columns rate, low and high for each group. Each argument has a value per utterance.

    The 95% interval is Student's t on the variance of a ratio estimator, with speakers as clusters. In a group with
    one speaker, the clusters are the utterances. A group with one cluster has no interval.
    """
    clusters = _sum_by_cluster(errors=errors, lengths=lengths, speakers=speakers, groups=groups)
    totals = clusters.groupby("group").sum()
    cluster_counts = clusters.groupby("group").size()
    total_lengths = totals["length"].where(totals["length"] > 0)
    rates = totals["errors"] / total_lengths

    residuals = clusters["errors"] - clusters["length"].mul(rates, level="group")
    degrees_of_freedom = cluster_counts - 1
    error_count_variances = residuals.pow(2).groupby("group").sum() * cluster_counts / degrees_of_freedom
    error_count_margins = stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * error_count_variances**0.5
    margins = error_count_margins.clip(lower=_MIN_MARGIN_ERRORS) / total_lengths

    # An upper bound exceeds 100% only if insertions take some cluster's rate above it.
    maximum_rates = (clusters["errors"] / clusters["length"]).groupby("group").max().clip(lower=1)
    lower_bounds = (rates - margins).clip(lower=0)
    upper_bounds = (rates + margins).clip(upper=maximum_rates)
    return pd.DataFrame({"rate": rates, "low": lower_bounds, "high": upper_bounds})


def _sum_by_cluster(*, errors: pd.Series, lengths: pd.Series, speakers: pd.Series, groups: pd.Series) -> pd.DataFrame:
    """Return the columns errors and length, indexed by group and cluster. Unscored utterances are ignored."""
    speaker_codes, _ = pd.factorize(speakers)
    rows = pd.DataFrame({"errors": errors, "length": lengths, "group": groups, "cluster": speaker_codes})
    rows = rows.dropna().reset_index(drop=True)
    has_several_speakers = rows.groupby("group")["cluster"].transform("nunique") > 1
    rows["cluster"] = np.where(has_several_speakers, rows["cluster"], rows.index)
    return rows.groupby(["group", "cluster"]).sum().astype(float)
