"""One job of an executor: a process that is given a task file and an index, and runs its share of the tasks."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import convert_record, read_record, write_record
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import CacheKey, TaskCache
from kaldi_mtd.pipeline.task import Task

logger = logging.getLogger(__name__)

type KeyedTask = tuple[Task, CacheKey]


class _StoredTask(msgspec.Struct, frozen=True):
    module: str  # relative to this package
    class_name: str
    parameters: object
    key: CacheKey


def write_task_file(path: Path, jobs: Sequence[Sequence[KeyedTask]], recipe_root: Path | None) -> None:
    """Store each job's tasks."""
    stored_jobs = [[_store_task(task, key) for task, key in tasks] for tasks in jobs]
    write_record(path, stored_jobs, recipe_root)


def run_job(task_file: Path, job_number: int, recipe_root: Path) -> int:
    """Run the tasks of job `job_number`, counted from 1, and return how many failed."""
    # A scheduler passes on little of the submitter's environment, and the hooks need to find this Python.
    cache = TaskCache(ShellContext(recipe_root, os.environ | {"MTD_PYTHON": sys.executable}))
    failure_count = 0
    for stored_task in read_record(task_file, list[list[_StoredTask]])[job_number - 1]:
        task = _restore_task(stored_task, recipe_root)
        logger.info("running %s", task.name)
        try:
            cache.execute_task(task, stored_task.key)
        except (InputError, OSError) as error:
            logger.info("error: %s", error)
            failure_count += 1
    return failure_count


def _store_task(task: Task, key: CacheKey) -> _StoredTask:
    task_type = type(task)
    return _StoredTask(task_type.__module__.removeprefix(str(__package__)), task_type.__name__, task, key)


def _restore_task(stored_task: _StoredTask, recipe_root: Path) -> Task:
    module = import_module(f"{__package__}{stored_task.module}")
    task_type: type[Task] = getattr(module, stored_task.class_name)
    return convert_record(stored_task.parameters, task_type, recipe_root)
