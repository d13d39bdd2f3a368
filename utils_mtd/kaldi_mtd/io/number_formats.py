"""Numbers as spreadsheets format them: decimal commas, thousands separators and markers for missing values."""

import pandas as pd

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError

_MISSING_MARKERS = ["", "na", "n/a", "#n/a", "#div/0!", "#value!", "nan", "-nan", "<na>", "null", "none", "?", "-"]
_NUMBER_START = r"[-+\N{MINUS SIGN}]?[\d.,]|nan|inf"
_THOUSANDS_SPACE = r"(?<=\d)[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}](?=\d{3}\b)"
_COMMA_GROUPED_NUMBER = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"  # 1,234.5
_POINT_GROUPED_NUMBER = r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?"  # 1.234,5


def parse_numeric_column(values: pd.Series, *, has_decimal_comma: bool) -> Array | None:
    """Convert a column of stripped strings to floats, with NaN for markers such as "n/a".

    Return None if any other value is not a number, or if there are only markers. Raise InputError if the column's
    commas could be either decimal marks or thousands separators.
    """
    is_missing = values.str.lower().isin(_MISSING_MARKERS)
    if is_missing.all():
        return None
    values = values.mask(is_missing, "nan")
    # The first value rules out most text columns before any work on the whole column.
    if not values.iloc[:1].str.match(_NUMBER_START, case=False).all():
        return None
    values = values.str.replace("\N{MINUS SIGN}", "-")
    values = values.str.replace(_THOUSANDS_SPACE, "", regex=True)
    values = _normalize_separators(values, has_decimal_comma=has_decimal_comma)
    if values.str.contains("_").any():  # Python would parse the id 12_3 as 123
        return None
    try:
        return values.to_numpy().astype(float)
    except ValueError:
        return None


def _normalize_separators(values: pd.Series, *, has_decimal_comma: bool) -> pd.Series:
    """Remove thousands separators and turn decimal commas into points, by one convention for the whole column."""
    comma_values = values[values.str.contains(",")]
    point_values = values[values.str.contains(".", regex=False)]
    if comma_values.empty and not has_decimal_comma:
        return values

    if not has_decimal_comma and comma_values.str.fullmatch(_COMMA_GROUPED_NUMBER).all():
        # Only a decimal point or a second comma proves that 1,234 is not a decimal fraction.
        if point_values.empty and not comma_values.str.contains(",.*,").any():
            raise InputError(f"the comma in '{comma_values.iloc[0]}' may be decimal or thousands; write plain numbers")
        return values.str.replace(",", "")
    if point_values.str.fullmatch(_POINT_GROUPED_NUMBER).all():
        return values.str.replace(".", "").str.replace(",", ".")
    return values
