"""Runs a tool by its module name, so that scripts need only an interpreter and not the tools on PATH."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from kaldi_mtd.cli.common import USAGE_ERROR_STATUS, EntryPoint

_USAGE = """\
usage: python -m kaldi_mtd MODULE [ARGUMENT ...]

MODULE is a tool's module in kaldi_mtd.cli, such as analyze (mtd-analyze) or compute_mtd (compute-mtd).

example:
  python -m kaldi_mtd compute_mtd scp:feats.scp ark:mtd.ark"""


def find_entry_point(module_name: str) -> EntryPoint | None:
    """Return `main` of `kaldi_mtd.cli.<module_name>`, or None if there is no such tool."""
    qualified_name = f"kaldi_mtd.cli.{module_name}"
    if not module_name.isidentifier() or find_spec(qualified_name) is None:
        return None
    return getattr(import_module(qualified_name), "main", None)


def main(argv: Sequence[str]) -> int:
    if not argv:
        print(_USAGE, file=sys.stderr)
        return USAGE_ERROR_STATUS
    module_name, *arguments = argv
    entry_point = find_entry_point(module_name)
    if entry_point is None:
        print(f"{_USAGE}\n\nerror: unknown module {module_name!r}", file=sys.stderr)
        return USAGE_ERROR_STATUS
    return entry_point(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
