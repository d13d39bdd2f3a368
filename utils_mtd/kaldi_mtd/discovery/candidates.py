"""Choosing among candidates. Nothing records what a decode was made from, so every guess is verified."""

from collections.abc import Callable, Sequence
from pathlib import Path

from kaldi_mtd.exceptions import InputError


class NotFoundError(InputError):
    """Something that a set needs is absent. A set that the user did not name is then skipped, with this message."""


def filter_candidates(candidates: Sequence[Path], *preferences: Callable[[Path], object]) -> list[Path]:
    """Apply each preference in turn, except one that would leave no candidate."""
    remaining = list(candidates)
    for is_preferred in preferences:
        if len(remaining) > 1:
            remaining = [path for path in remaining if is_preferred(path)] or remaining
    return remaining


def require_single_match(candidates: Sequence[Path], description: str, option: str) -> Path:
    if not candidates:
        raise NotFoundError(f"found no {description}; name it with {option}")
    if len(candidates) > 1:
        raise InputError(f"several could be the {description}: {', '.join(map(str, candidates))}; choose with {option}")
    return candidates[0]
