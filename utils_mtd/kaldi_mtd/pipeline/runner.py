"""Runs the tasks that are out of date, in this process or as jobs."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import CacheKey, TaskCache
from kaldi_mtd.pipeline.executors import Executor
from kaldi_mtd.pipeline.task import Task

logger = logging.getLogger(__name__)


class InputsDeletedError(Exception):
    """Raised before any change, by a runner that `requires_all_inputs`."""


@dataclass(frozen=True)
class TaskRunner:
    cache: TaskCache
    executor: Executor
    before_change: Callable[[str], None] | None = None  # gets the name of each task before it runs or is discarded
    trust_untracked: bool = False  # if True, an untracked input alone does not make a task outdated
    requires_all_inputs: bool = False  # if True, a task that has lost input files is not run again

    @property
    def shell(self) -> ShellContext:
        return self.cache.shell

    def is_current(self, task: Task) -> bool:
        return not self._select_outdated([task])

    def run(self, task: Task) -> None:
        """Run a short task in this process, unless it is up to date."""
        for _, key in self._select_outdated([task]):
            self.notify_change(task.name)
            self.cache.execute_task(task, key)

    def run_jobs(self, tasks: Sequence[Task], log_prefix: Path, description: str) -> None:
        """Run the outdated `tasks` through the executor, with the recipe as their working directory.

        Job N logs to `<log_prefix>.N.log`. If a task fails, the others still finish and stay cached.
        """
        outdated = self._select_outdated(tasks)
        if not outdated:
            return
        for task, _ in outdated:
            self.notify_change(task.name)
        shard_counts = f" ({len(outdated)} of {len(tasks)} shards)" if len(tasks) > 1 else ""
        logger.info("%s%s", description, shard_counts)
        self.executor.execute_tasks(outdated, log_prefix)

    def discard_task(self, directory: Path, task_name: str) -> None:
        """Remove the outputs of a task that no longer applies."""
        if task_name in self.cache.list_task_names(directory):
            self.notify_change(task_name)
            self.cache.discard_task(directory, task_name)

    def _select_outdated(self, tasks: Sequence[Task]) -> list[tuple[Task, CacheKey]]:
        outdated = []
        for task in tasks:
            key = self.cache.compute_key(task)
            if not self.cache.is_current(task, key, trust_untracked=self.trust_untracked):
                if self.requires_all_inputs and self.cache.has_lost_inputs(task, key):
                    raise InputsDeletedError
                outdated.append((task, key))
        return outdated

    def notify_change(self, task_name: str) -> None:
        if self.before_change is not None:
            self.before_change(task_name)
