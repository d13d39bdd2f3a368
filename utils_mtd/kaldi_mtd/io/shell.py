"""The working directory and environment in which a user's relative paths and commands are interpreted."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple


class ShellContext(NamedTuple):
    """A recipe's root and the environment that its path.sh sets. None stands for this process's own."""

    directory: Path | None = None
    environment: Mapping[str, str] | None = None

    def resolve_path(self, path: str | Path) -> Path:
        """Return a path that locates `path` from any working directory."""
        return Path(path) if self.directory is None else self.directory / path


PROCESS_CONTEXT = ShellContext()
