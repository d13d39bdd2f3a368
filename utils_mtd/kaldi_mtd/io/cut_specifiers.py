"""How a Lhotse manifest is named wherever a Kaldi rspecifier may stand."""

import re
from pathlib import Path
from typing import NamedTuple

from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.specifiers import is_specifier

_CUT_SPECIFIER = re.compile(r"cuts(?:,(?P<field>[A-Za-z_]\w*))?(?:,(?P<channel>\d+))?:(?P<path>.+)")
_MANIFEST_SUFFIX = re.compile(r"\.(jsonl?|ya?ml)(\.gz)?$")


class CutSpecifier(NamedTuple):
    """The parts of `cuts[,FIELD][,CHANNEL]:PATH`."""

    path: str
    field: str | None = None
    channel: int | None = None


def parse_cut_specifier(specifier: str, *, context: ShellContext = PROCESS_CONTEXT) -> CutSpecifier | None:
    """Parse `cuts[,FIELD][,CHANNEL]:PATH`, a manifest's path or a Shar directory. Return None for anything else."""
    match = _CUT_SPECIFIER.fullmatch(specifier)
    if match is not None:
        channel = None if match["channel"] is None else int(match["channel"])
        return CutSpecifier(match["path"], match["field"], channel)
    if is_specifier(specifier):
        return None
    if _MANIFEST_SUFFIX.search(specifier) or _is_shar_directory(context.resolve_path(specifier)):
        return CutSpecifier(specifier)
    return None


def _is_shar_directory(path: Path) -> bool:
    return path.is_dir() and any(path.glob("cuts.*.jsonl*")) and any(path.glob("*.tar"))
