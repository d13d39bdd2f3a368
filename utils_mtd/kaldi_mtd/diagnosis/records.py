"""The levels and views of a scored set, and the schema of tree_confusion.json. This module does not import pandas."""

import os
from enum import StrEnum
from typing import Final, Literal

import msgspec

from kaldi_mtd.trees.records import Diagnosis, read_tree_document

CONFUSION_VIEW_VERSION: Final = 1


class TokenLevel(StrEnum):
    """The levels at which a set is scored. The values are the stems of the files in errors/, and names of views."""

    PHONES = "phones"
    WORDS = "words"  # also characters, if the set is scored by character


class View(StrEnum):
    """The analyses of a scored set. A value is the suffix of a file name, as in tree_phones.json."""

    PHONES = "phones"
    WORDS = "words"
    WITHOUT_MU = "without_mu"
    ERROR_TYPES = "kinds"
    CONFUSION = "confusion"


class Substitution(msgspec.Struct, frozen=True):
    """How often the token `reference` was recognised as `hypothesis`."""

    reference: str = msgspec.field(name="spoken")
    hypothesis: str = msgspec.field(name="recognised")
    count: int


class ConfusionMatrix(msgspec.Struct, frozen=True):
    """`counts` is indexed by reference token and then by hypothesis token. The last label stands for no token."""

    labels: list[str]
    counts: list[list[int]]


class ConfusionView(msgspec.Struct, frozen=True, kw_only=True, tag_field="format", tag="kaldi-mtd-confusions"):
    """Which tokens are confused with which, after Cernak and Darjaa.

    Attributes:
        version: The version of the stored format.
        view: Always `View.CONFUSION`.
        notes: What was excluded or sampled.
        title: A heading for the view.
        summary: The most frequent substitutions as a sentence.
        substitutions: The most frequent substitutions. Its JSON key is "commonest".
        matrix: The confusion matrix over all conditions. None if there are too many distinct tokens.
        conditions: A tree for each condition, whose `title` is the name of the condition.
    """

    version: Literal[1] = CONFUSION_VIEW_VERSION
    view: View = View.CONFUSION
    notes: list[str]
    title: str
    summary: str
    substitutions: list[Substitution] = msgspec.field(name="commonest")
    matrix: ConfusionMatrix | None
    conditions: list[Diagnosis]


def read_confusion_view(path: str | os.PathLike[str]) -> ConfusionView:
    """Read a tree_confusion.json."""
    return read_tree_document(path, ConfusionView)
