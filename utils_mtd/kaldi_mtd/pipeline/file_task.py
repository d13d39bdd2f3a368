"""A task that writes one small text file."""

from collections.abc import Iterable
from typing import override

from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.files import write_text
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.task import Task, TaskContext


class WriteFileTask(Task, frozen=True, kw_only=True):
    file_name: str
    content: str

    @property
    @override
    def name(self) -> str:
        return self.file_name

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return ()

    @override
    def run(self, context: TaskContext) -> None:
        write_text(context.staging_directory / self.file_name, self.content)
