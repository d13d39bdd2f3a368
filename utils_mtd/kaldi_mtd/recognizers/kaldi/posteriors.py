"""A Kaldi model's scores, or its lattices' phone weights, as posteriors over base phones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import decode_text
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.measures.input_types import apply_softmax
from kaldi_mtd.recognizers.commands import quote_path, run_command
from kaldi_mtd.recognizers.kaldi.model import read_log_priors
from kaldi_mtd.recognizers.kaldi.phones import PhoneSet
from kaldi_mtd.scoring.phone_names import get_base_phone


@dataclass(frozen=True, eq=False)
class PhonePosteriorMapper:
    """`weights` has a row per pdf or phone id, and a column per base phone. A shared pdf is split evenly."""

    weights: Array
    log_priors: Array | None = None

    @classmethod
    def for_model(cls, model: Path, phones: Path, context: ShellContext = PROCESS_CONTEXT) -> Self:
        """Return the mapper for the pdfs of `model`, whose phones.txt is `phones`."""
        command = f"show-transitions {quote_path(phones, context)} {quote_path(model, context)}"
        states = re.findall(r"phone = (\S+) hmm-state = \d+ (.*)", decode_text(run_command(command, context)))
        members = {(int(pdf), get_base_phone(phone)) for phone, pdfs in states for pdf in re.findall(r"\d+", pdfs)}
        return cls(_build_weights(members, PhoneSet(phones)), read_log_priors(model))

    @classmethod
    def for_phone_ids(cls, phones: Path) -> Self:
        phone_set = PhoneSet(phones)
        return cls(_build_weights(phone_set.by_id.items(), phone_set))

    def compute_posteriors(self, log_likelihoods: Array) -> Array:
        if not log_likelihoods.size:
            return np.zeros((0, self.weights.shape[1]), np.float32)
        if log_likelihoods.shape[1] != len(self.weights):
            raise InputError(f"{log_likelihoods.shape[1]} outputs, but the model has {len(self.weights)} pdfs")
        scores = log_likelihoods if self.log_priors is None else log_likelihoods + self.log_priors
        return np.asarray(apply_softmax(np.asarray(scores)) @ self.weights)

    def sum_phone_weights(self, phone_weights: Array) -> Array:
        """Sum a sparse Posterior over phone ids, which is only as wide as its largest id."""
        width = phone_weights.shape[1]
        if width > len(self.weights):
            raise InputError(f"phone id {width - 1} is not in the model's phones.txt")
        return np.asarray(np.asarray(phone_weights) @ self.weights[:width])


def _build_weights(members: Iterable[tuple[int, str]], phone_set: PhoneSet) -> Array:
    rows, phones = zip(*members, strict=True)
    membership = np.zeros((max(rows) + 1, len(phone_set.names)), np.float32)
    membership[rows, [phone_set.names.index(phone) for phone in phones]] = 1
    return np.asarray(membership / np.maximum(membership.sum(axis=1, keepdims=True), 1))
