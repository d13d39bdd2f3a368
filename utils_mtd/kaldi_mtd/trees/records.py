"""The records of a diagnosis, which are also the schema of tree.json. This module does not import pandas."""

import os
from typing import Final, Literal

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import read_json

DIAGNOSIS_VERSION: Final = 1

type ClassLabel = bool | int | float | str


class RateEstimate(msgspec.Struct, frozen=True):
    """A fraction with its 95% confidence interval."""

    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rate:.1%} [{100 * self.low:.1f}, {100 * self.high:.1f}]"


class Finding(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A branch of a tree in which one class, usually the error, is over-represented. `str(finding)` is its `text`.

    Attributes:
        rule: The conditions that select the branch, such as "snr <= 12.5 and phone_class is stop".
        attributes: The attributes that `rule` tests, from the root down.
        node: The branch's index in `Diagnosis.nodes`.
        class_name: The over-represented class. Its JSON key is "class".
        errors: The count of that class in the branch.
        rows: The count of all classes in the branch.
        rate: `errors / rows`.
        low: The lower bound of the 95% confidence interval of `rate`.
        high: The upper bound of that interval.
        rest: The rate of the class in all rows outside the branch.
        share: The branch's fraction of all occurrences of the class.
        excess_errors: The count above the baseline rate; in a comparison, the margin between the two systems.
        bits_saved: The reduction in message length due to the split that creates the branch.
        examples: The utterances (or row numbers) with the most occurrences of the class in the branch.
        sibling_rate: The rate of the class in the other branches of the same split. None in a comparison.
        text: The finding as a sentence.
    """

    rule: str
    attributes: list[str]
    node: int
    class_name: str = msgspec.field(name="class")
    errors: float
    rows: float
    rate: float
    low: float
    high: float
    rest: RateEstimate
    share: float
    excess_errors: float
    bits_saved: float
    examples: list[str]
    sibling_rate: float | None = None
    text: str

    @property
    def estimate(self) -> RateEstimate:
        """`rate`, `low` and `high` as one record."""
        return RateEstimate(self.rate, self.low, self.high)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return (
            f"<Finding {self.rule}: {self.estimate} of {self.rows:,.0f} in class {self.class_name!r}, "
            f"{self.rest.rate:.1%} elsewhere>"
        )


class ClassifierScore(msgspec.Struct, frozen=True):
    """The mean log loss (in nats) and the accuracy of a classifier on held-out rows."""

    log_loss: float
    accuracy: float


class Reliability(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Cross-validated scores of a tree. If no rows could be held out, all fields but `text` are None.

    Attributes:
        held_out_by: The group column that defines the folds, or "row".
        log_loss: The mean held-out log loss, in nats.
        accuracy: The held-out accuracy.
        baseline: The scores of a single leaf on the same folds.
        beats_baseline: Whether `log_loss` is lower than the baseline's.
        confusion: Held-out counts, indexed by true class and then by predicted class.
        text: The scores as a sentence.
    """

    held_out_by: str | None = msgspec.field(name="held_out")
    log_loss: float | None = None
    accuracy: float | None = None
    baseline: ClassifierScore | None = msgspec.field(default=None, name="no_tree")
    beats_baseline: bool | None = msgspec.field(default=None, name="better")
    confusion: list[list[float]] | None = None
    text: str


class DiagnosisNode(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A node of a stored tree.

    Attributes:
        counts: The count of each class, in the order of `Diagnosis.classes`.
        probabilities: The predicted probability of each class.
        attribute: The attribute that the node splits on. None in a leaf.
        values: For a nominal split, the values of each branch. A missing value is None.
        threshold: For a numeric split, the maximum value of the first branch.
        missing: For a numeric split, the index of the branch that takes missing values.
        bits: The reduction in message length due to this split alone.
        children: Indices into `Diagnosis.nodes`. Empty in a leaf.
        condition: The test that leads from the parent to this node, as text.
        examples: In a leaf, the first few of `utterances`.
        utterances: In a leaf, its utterances in descending order of errors. The list may be truncated.
        n_utterances: In a leaf, the number of its utterances before truncation.
    """

    counts: list[float]
    probabilities: list[float]
    attribute: str | None
    values: list[list[str | None]] | None
    threshold: float | None
    missing: int | None
    bits: float
    children: list[int]
    condition: str
    examples: list[str] | None = None
    utterances: list[str] | None = None
    n_utterances: int | None = None


class Diagnosis(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="format", tag="kaldi-mtd-tree"
):
    """A tree fitted to a table, with its ranked findings and its cross-validated reliability.

    Attributes:
        version: The version of the stored format.
        target: The column that the tree explains.
        classes: The values of the target.
        n_leaves: The number of leaves.
        bits_saved: The reduction in message length relative to a single leaf.
        notes: What was excluded, pooled or sampled.
        nodes: The nodes in pre-order, so the root is first.
        title: A heading for the diagnosis.
        unit: The plural noun for what the counts count, such as "phones".
        error_class: The index in `classes` of the class that means an error, if there is one.
        attributes: The attributes that the tree splits on.
        candidate_attributes: The attributes that the search could split on. Its JSON key is "considered".
        groups: The columns within whose values rows are treated as dependent.
        summary: The top finding as a sentence, or a statement that there is none.
        findings: The findings, in descending order of importance.
        reliability: The cross-validated scores.
        view: For a scored set, the name of the view (see `diagnosis.records.View`). None for any other table.
    """

    version: Literal[1]
    target: str
    classes: list[ClassLabel]
    n_leaves: int
    bits_saved: float
    notes: list[str]
    nodes: list[DiagnosisNode]
    title: str
    unit: str
    error_class: int | None
    attributes: list[str]
    candidate_attributes: list[str] = msgspec.field(name="considered")
    groups: list[str]
    summary: str
    findings: list[Finding]
    reliability: Reliability
    view: str | None = None

    def __repr__(self) -> str:
        return f"<Diagnosis {self.title!r}: {self.n_leaves} leaves, {len(self.findings)} findings. {self.summary}>"


def read_tree_document[T](path: str | os.PathLike[str], record_type: type[T]) -> T:
    """Read a JSON file as a `record_type`."""
    # msgspec's own JSON decoder would reject utterance ids and tokens that are not UTF-8.
    content = read_json(path)
    try:
        return msgspec.convert(content, record_type)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a stored {record_type.__name__} ({error}); create the file again") from None


def read_diagnosis(path: str | os.PathLike[str]) -> Diagnosis:
    """Read a tree.json, tree_<view>.json or compare_<view>.json. For tree_confusion.json, use `read_confusion_view`."""
    return read_tree_document(path, Diagnosis)
