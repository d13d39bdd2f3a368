"""The unit of cached work."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import msgspec

from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.records import format_path, shorten_paths
from kaldi_mtd.io.shell import ShellContext


@dataclass(frozen=True)
class TaskContext:
    """What a running task is given."""

    shell: ShellContext
    staging_directory: Path  # empty at first; the cache moves its files into output_directory once the task succeeds
    output_directory: Path

    def format_final_path(self, staged_path: Path) -> str:
        """Return the name by which an scp file refers to `staged_path` once it has been moved."""
        final_path = self.output_directory / staged_path.relative_to(self.staging_directory)
        return format_path(final_path, self.shell.directory)

    def shorten_paths(self, message: str) -> str:
        """Return `message` with its paths relative to the recipe, for storing in results."""
        return shorten_paths(message, self.shell.directory)


class Task(msgspec.Struct, frozen=True, kw_only=True):
    """A step whose outputs depend only on its fields, its input files and its version.

    A subclass declares its parameters as fields, with absolute paths, and overrides `name`, `list_inputs` and `run`.
    """

    version: ClassVar[int] = 1  # raise it when the same inputs should give other outputs
    keeps_previous_outputs: ClassVar[bool] = False  # if True, an output stays until the task replaces it

    output_directory: Path

    @property
    def name(self) -> str:
        """Unique among the tasks that share an output directory."""
        raise NotImplementedError

    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        """Return every file that `run` reads or looks for. A directory stands for the files directly in it."""
        raise NotImplementedError

    def run(self, context: TaskContext) -> None:
        """Write the outputs into `context.staging_directory`, and nothing anywhere else."""
        raise NotImplementedError
