"""Order and group conditions by their names, such as "babble 5" and "babble_10dB"."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched, groupby
from typing import NamedTuple

_NAME_WITH_LEVEL = re.compile(r"(?P<family>.*?)[ _]?(?P<level>-?\d{1,9}(?:\.\d+)?) ?(?:db)?", re.IGNORECASE)


class _ConditionKey(NamedTuple):
    """The fields are in sort order."""

    lacks_level: bool
    family: str
    level: float


def _parse_condition(name: str) -> _ConditionKey:
    match = _NAME_WITH_LEVEL.fullmatch(name)
    if match is None:
        return _ConditionKey(lacks_level=True, family=name, level=0)
    return _ConditionKey(lacks_level=False, family=match["family"], level=float(match["level"]))


def sort_conditions(names: Iterable[str]) -> list[str]:
    """Sort by family and then by level. Names without a level, such as "clean", come last."""
    return sorted(names, key=_parse_condition)


def group_by_family(names: Iterable[str]) -> list[list[str]]:
    """Split sorted `names` into runs that differ only in their level."""
    return [list(members) for _, members in groupby(names, lambda name: _parse_condition(name).family)]


def split_into_batches(names: Sequence[str], max_size: int) -> list[list[str]]:
    """Split sorted `names` into batches of at most `max_size`. A family is split only if it exceeds that size."""
    batches: list[list[str]] = [[]]
    for family in group_by_family(names):
        for members in batched(family, max_size, strict=False):
            if len(batches[-1]) + len(members) > max_size:
                batches.append([])
            batches[-1].extend(members)
    return batches
