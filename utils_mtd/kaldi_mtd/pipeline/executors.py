"""Executors run tasks as jobs: side by side on this machine, or through the recipe's $cmd."""

import glob
import logging
import os
import re
import shutil
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import override

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import encode_text, read_text
from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.job import KeyedTask, write_task_file

logger = logging.getLogger(__name__)

LOCAL_COMMAND = "local"
MAX_DEFAULT_JOB_COUNT = 16
_SHELL_SAFE_WORD = re.compile(r"[\w./+=,@:-]+", re.ASCII)
_TASK_ERROR = re.compile(r"^mtd-job: error: (.*)", re.MULTILINE)
_PROGRAM_ERROR = re.compile(r"^(?!mtd-job:)(?:ERROR.*|.*(?:[eE]rror:|not found).*)", re.MULTILINE)
_JOB_MACRO = "JOB"  # Kaldi's runners replace it with the job's number, anywhere in the command


class Executor(ABC):
    """Divides tasks among at most `max_job_count` jobs of one core each."""

    def __init__(self, shell: ShellContext, max_job_count: int) -> None:
        self.shell = shell
        self.max_job_count = max_job_count

    def execute_tasks(self, tasks: Sequence[KeyedTask], log_prefix: Path) -> None:
        """Run `tasks`, and raise InputError with the cause and the log of the first that failed."""
        job_count = min(self.max_job_count, len(tasks))
        jobs = [tasks[index::job_count] for index in range(job_count)]
        task_file = log_prefix.with_name(f"{log_prefix.name}.tasks.json")
        write_task_file(task_file, jobs, self.shell.directory)
        for old_log in log_prefix.parent.glob(f"{glob.escape(log_prefix.name)}.[0-9]*.log"):
            old_log.unlink()
        command = [sys.executable, "-P", "-m", "kaldi_mtd", "job", format_path(task_file, self.shell.directory)]
        if self._run_jobs(command, job_count, log_prefix):
            return
        cache = TaskCache(self.shell)
        for job_number, job_tasks in enumerate(jobs, 1):
            for task, key in job_tasks:
                if not cache.is_current(task, key):
                    raise InputError(_describe_failure(task.name, _get_log_path(log_prefix, job_number)))

    @abstractmethod
    def _run_jobs(self, command: Sequence[str], job_count: int, log_prefix: Path) -> bool:
        """Run `command` with each job number appended, and return whether all jobs succeeded."""


class LocalExecutor(Executor):
    @override
    def _run_jobs(self, command: Sequence[str], job_count: int, log_prefix: Path) -> bool:
        # Processes rather than a pool: a job needs the recipe's directory and environment, and a log of its own.
        with ExitStack() as stack:
            processes = []
            for job_number in range(1, job_count + 1):
                log = stack.enter_context(_get_log_path(log_prefix, job_number).open("wb"))
                process = subprocess.Popen(
                    [*command, str(job_number)],
                    cwd=self.shell.directory,
                    env=self.shell.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
                stack.enter_context(process)
                stack.callback(process.send_signal, signal.SIGTERM)  # has no effect on a job that has ended
                processes.append(process)
            statuses = [process.wait() for process in processes]
        return not any(statuses)


class KaldiCommandExecutor(Executor):
    """Submits an array job through run.pl, queue.pl, slurm.pl or another script with their interface."""

    def __init__(self, shell: ShellContext, max_job_count: int, runner: Sequence[str]) -> None:
        super().__init__(shell, max_job_count)
        self.runner = runner

    @override
    def _run_jobs(self, command: Sequence[str], job_count: int, log_prefix: Path) -> bool:
        program = self.runner[0]
        log_name = format_path(log_prefix, self.shell.directory)
        is_scheduler = not program.endswith("run.pl")
        # The runners pass the log's name, and a scheduler also the working directory, through a shell unquoted.
        if not _is_safe_for_runner(log_name):
            if not is_scheduler:
                return LocalExecutor(self.shell, job_count)._run_jobs(command, job_count, log_prefix)
            raise InputError(
                f"{program} cannot log to '{log_name}', which contains a space, a symbol or 'JOB'; "
                "use --out-dir, or --cmd local"
            )
        if is_scheduler and re.search(rf"\s|{_JOB_MACRO}", str(self.shell.directory)):
            raise InputError(
                f"{program} cannot run in '{self.shell.directory}', which contains a space or 'JOB'; "
                "move the recipe, or use --cmd local"
            )
        arguments = [f"JOB=1:{job_count}", f"{log_name}.JOB.log", *map(_quote_for_runner, command), _JOB_MACRO]
        completed = subprocess.run(
            [*self.runner, *arguments],
            cwd=self.shell.directory,
            env=self.shell.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        for line in completed.stdout.splitlines():
            logger.info("%s", line)
        return completed.returncode == 0


def create_executor(shell: ShellContext, command: str | None, job_count: int | None) -> Executor:
    """Return the executor for --cmd and --nj. Without `command`, the recipe's $decode_cmd is used if it can run."""
    environment = shell.environment or os.environ
    job_count = job_count or min(os.process_cpu_count() or 1, MAX_DEFAULT_JOB_COUNT)
    words = (command or environment.get("decode_cmd", "")).split() or [LOCAL_COMMAND]
    program = words[0]
    if program == LOCAL_COMMAND:
        return LocalExecutor(shell, job_count)
    search_path = [shell.resolve_path(entry) for entry in (*environment.get("PATH", "").split(os.pathsep), "utils")]
    located_name = shell.resolve_path(program) if os.sep in program else program
    if executable := shutil.which(located_name, path=os.pathsep.join(map(str, search_path))):
        return KaldiCommandExecutor(shell, job_count, [executable, *words[1:]])
    if not program.endswith("run.pl"):
        if command:
            raise InputError(f"--cmd: {program} is neither on the PATH nor in utils/")
        logger.info("cmd.sh names %s, which was not found, so jobs run on this machine", program)
    return LocalExecutor(shell, job_count)


def _get_log_path(log_prefix: Path, job_number: int) -> Path:
    return log_prefix.with_name(f"{log_prefix.name}.{job_number}.log")


def _describe_failure(task_name: str, log_path: Path) -> str:
    if not log_path.is_file():
        return f"the job for {task_name} did not start, as {log_path} is missing; check cmd.sh, or pass --cmd local"
    log = read_text(log_path)
    task_log = log.partition(f"mtd-job: running {task_name}\n")[2].partition("mtd-job: running ")[0] or log
    causes = _TASK_ERROR.findall(task_log)[:1]
    if program_errors := _PROGRAM_ERROR.findall(task_log):
        # The program's own message says more than the bare failure of its pipeline.
        causes = [cause for cause in causes if "failed with status" not in cause] + program_errors[:1]
    details = "; ".join([*causes, f"see {log_path}"])
    return f"{task_name} failed: {details}"


def _is_safe_for_runner(word: str) -> bool:
    return _JOB_MACRO not in word and _SHELL_SAFE_WORD.fullmatch(word) is not None


def _quote_for_runner(word: str) -> str:
    """Return `word` in a form that survives the replacement of JOB and a second parse by bash."""
    if _is_safe_for_runner(word):
        return word
    return "$'" + "".join(f"\\x{byte:02x}" for byte in encode_text(word)) + "'"
