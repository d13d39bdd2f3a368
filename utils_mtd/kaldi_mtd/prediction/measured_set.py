"""One evaluation set's measures, labels and error counts, with aligned rows."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from kaldi_mtd.prediction.labels import derive_noise_names
from kaldi_mtd.prediction.targets import TARGETS_BY_TOKEN_TYPE
from kaldi_mtd.prediction.training_data import COUNT_COLUMNS
from kaldi_mtd.scoring.token_type import TokenType


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredSet:
    """Every table has the index of `measures`."""

    name: str
    measures: pd.DataFrame
    labels: pd.DataFrame  # the columns speaker, condition and noise
    # For each scored target, the columns errors and length. They are missing for an utterance that was not scored.
    counts_by_target: dict[str, pd.DataFrame]

    @classmethod
    def from_tables(cls, name: str, *, measures: pd.DataFrame, utterances: pd.DataFrame, token_type: TokenType) -> Self:
        """Align `utterances`, the table of per_utt.tsv, with `measures`, that of measures.tsv."""
        utterances = utterances.set_index("utt").reindex(measures["utt"]).set_axis(measures.index)
        counts_by_target = {}
        for target in TARGETS_BY_TOKEN_TYPE[token_type]:
            counts = utterances.reindex(columns=[target.errors_column, target.length_column])
            if counts.notna().any().all():
                counts_by_target[target.name] = counts.set_axis(list(COUNT_COLUMNS), axis="columns")
        labels = utterances[["speaker", "condition"]].assign(noise=derive_noise_names(utterances))
        return cls(name=name, measures=measures, labels=labels, counts_by_target=counts_by_target)

    @property
    def qualified_keys(self) -> pd.Series[str]:
        """The ids prefixed by the set's name, so that they differ between two decodes of one utterance."""
        return f"{self.name} " + self.measures["utt"]
