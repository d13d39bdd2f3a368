"""The naming conventions of measures.tsv.

A column's name ends in its source: `_post`, `_feats` or `_lat`. Each source adds a `settings_<source>` cell that
records how its measures were computed, so a row stays self-describing when tables are filtered or joined.
"""

import re

MeasureRow = dict[str, float | str]

# mu and the published measures that it is compared with, in the order in which reports show them.
HEADLINE_MEASURES = (
    "mu_post",
    "mu_feats",
    "mu_plp",
    "mu_sd",
    "m_delta",
    "entropy_post",
    "inverse_entropy_post",
    "speech_entropy_post",
    "confidence_lat",
    "risk_lat",
)

_DETAIL_NAME = re.compile(r"settings_|column\d")


def is_detail_column(name: str) -> bool:
    """Return whether a column is only for calibration: settings, or a measure of one class or feature dimension."""
    return _DETAIL_NAME.match(name) is not None
