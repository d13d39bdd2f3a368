"""Looks up a column of measures.tsv in the measures' declarations."""

from kaldi_mtd.measures.feature import FeatureMeasure
from kaldi_mtd.measures.lattice import LatticeMeasure
from kaldi_mtd.measures.posterior import PosteriorMeasure
from kaldi_mtd.measures.protocol import MeasureColumn

_PLP_COLUMN = MeasureColumn("mu_plp", None)  # mu_feats of PLP features, which the pipeline computes from the audio
_COLUMNS = (*PosteriorMeasure.columns, *FeatureMeasure.columns, *LatticeMeasure.columns, _PLP_COLUMN)
_COLUMN_BY_NAME = {column.name: column for column in _COLUMNS}


def describe_column(name: str) -> MeasureColumn | None:
    """Return the declaration of a column, or None if no measure declares it."""
    return _COLUMN_BY_NAME.get(name)
