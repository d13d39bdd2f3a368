"""The task cache: it decides whether a task is up to date, and owns every write to an output directory.

For each task it stores a record of the cache key and of the files written. It removes or replaces a file only if a
record lists it and its content is unchanged. Any other file in the way is moved to a backup directory.
"""

import glob
import hashlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dependencies import Untracked
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.records import encode_record, read_record, write_record
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.task import Task, TaskContext

logger = logging.getLogger(__name__)

CACHE_DIRECTORY_NAME = ".cache"
BACKUP_DIRECTORY_NAME = "mtd_backup"


class CacheKey(msgspec.Struct, frozen=True):
    digest: str  # of the task's type, version, parameters, and its input files' sizes and modification times
    input_count: int  # the input files that exist
    run_id: str | None = None  # set if an input is untracked: the outputs are then valid for that run only


class OutputFile(msgspec.Struct, frozen=True, array_like=True):
    size: int
    modified_ns: int
    digest: str


class TaskRecord(msgspec.Struct, frozen=True):
    key: CacheKey
    outputs: dict[str, OutputFile]  # by path relative to the output directory


class TaskCache:
    """`protected_files` are the resolved paths of the user's inputs, which no task may remove, move or replace."""

    def __init__(self, shell: ShellContext, protected_files: Iterable[Path] = ()) -> None:
        self.shell = shell
        self.protected_files = set(protected_files)
        self._run_id = os.urandom(8).hex()
        self._backup_name = f"{BACKUP_DIRECTORY_NAME}/{time.strftime('%Y%m%d-%H%M%S')}-{self._run_id[:4]}"

    def compute_key(self, task: Task) -> CacheKey:
        inputs = set(task.list_inputs(self.shell))
        fingerprints = sorted(
            fingerprint for path in inputs if isinstance(path, Path) for fingerprint in _fingerprint_path(path)
        )
        content = (type(task).__name__, task.version, task, fingerprints)
        text = encode_record(content, self.shell.directory, resolve_links=True)
        digest = hashlib.sha256(encode_text(text)).hexdigest()
        return CacheKey(digest, len(fingerprints), self._run_id if Untracked.INPUT in inputs else None)

    def is_current(self, task: Task, key: CacheKey, *, trust_untracked: bool = False) -> bool:
        """Return whether the task last ran with `key`, and its outputs are as it left them."""
        record = _load_record(task.output_directory, task.name)
        if record is None or record.key.digest != key.digest:
            return False
        if record.key.run_id != key.run_id and not trust_untracked:
            return False
        return all(_is_unmodified(task.output_directory / name, output) for name, output in record.outputs.items())

    def has_lost_inputs(self, task: Task, key: CacheKey) -> bool:
        """Return whether fewer of the task's input files exist than when it last ran."""
        record = _load_record(task.output_directory, task.name)
        return record is not None and key.input_count < record.key.input_count

    def execute_task(self, task: Task, key: CacheKey) -> None:
        """Run the task and publish its outputs. If it fails or is killed, no new output appears."""
        directory = task.output_directory
        previous_record = _load_record(directory, task.name)
        previous_outputs = previous_record.outputs if previous_record else {}
        if not task.keeps_previous_outputs:
            self.discard_task(directory, task.name)
        staging_directory = _create_staging_directory(directory, task.name)
        try:
            task.run(TaskContext(self.shell, staging_directory, directory))
            self._publish_outputs(task, key, staging_directory, previous_outputs)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)

    def discard_task(self, directory: Path, task_name: str) -> None:
        """Remove a task's outputs and its record, if it has any."""
        record = _load_record(directory, task_name)
        if record is None:
            return
        for name, output in record.outputs.items():
            self._vacate_path(directory, name, output)
        for parent in sorted({parent for name in record.outputs for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):  # the directory holds other files
                (directory / parent).rmdir()
        _get_record_path(directory, task_name).unlink()

    def list_task_names(self, directory: Path) -> list[str]:
        """Return the names of the tasks that have a record in `directory`."""
        return sorted(path.stem for path in (directory / CACHE_DIRECTORY_NAME).glob("*.json"))

    def check_protected_files(self, directory: Path) -> None:
        """Raise InputError if one of the user's inputs is an output of a task in `directory`."""
        resolved_directory = directory.resolve()
        if not any(path.is_relative_to(resolved_directory) for path in self.protected_files):
            return
        for task_name in self.list_task_names(directory):
            record = _load_record(directory, task_name)
            for name in record.outputs if record else ():
                self._require_unprotected(directory / name)

    def back_up_paths(self, directory: Path, names: Sequence[str], reason: str) -> None:
        """Move files or subdirectories of `directory` into its backup directory for this run."""
        for name in names:
            self._require_unprotected(directory / name)
        for name in names:
            backup_path = directory / self._backup_name / name
            while os.path.lexists(backup_path):
                backup_path = backup_path.with_name(f"{backup_path.name}~")
            backup_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(directory / name, backup_path)
        moved = names[0] if len(names) == 1 else f"{len(names)} files"
        logger.info("moved %s (%s) to %s", moved, reason, directory / self._backup_name)

    def _publish_outputs(
        self, task: Task, key: CacheKey, staging_directory: Path, previous_outputs: Mapping[str, OutputFile]
    ) -> None:
        directory = task.output_directory
        outputs = {}
        for path in sorted(staging_directory.rglob("*")):
            if path.is_file():
                name = str(path.relative_to(staging_directory))
                outputs[name] = _describe_output(path, previous_outputs.get(name))
        for name, output in outputs.items():
            self._vacate_path(directory, name, output, previous_outputs.get(name))
        kept_outputs = {}
        if task.keeps_previous_outputs:
            kept_outputs = {
                name: output for name, output in previous_outputs.items() if _is_unmodified(directory / name, output)
            }
        # The record comes first: if the run is killed while moving files, the missing ones make the task outdated.
        write_record(_get_record_path(directory, task.name), TaskRecord(key, kept_outputs | outputs))
        for name in outputs:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging_directory / name, directory / name)

    def _vacate_path(self, directory: Path, name: str, *known_versions: OutputFile | None) -> None:
        """Remove a file whose content is one of `known_versions`; move any other file to the backup directory."""
        path = directory / name
        if not os.path.lexists(path):
            return
        if not path.is_symlink() and any(version and _is_unmodified(path, version) for version in known_versions):
            self._require_unprotected(path)
            path.unlink()
        else:
            self.back_up_paths(directory, [name], "edited, or not written by this version")

    def _require_unprotected(self, path: Path) -> None:
        for protected_file in self.protected_files:
            if protected_file.is_relative_to(path.resolve()):
                raise InputError(
                    f"{protected_file} is an input of this run and also one of its outputs; pass a copy of the file"
                )


def _get_record_path(directory: Path, task_name: str) -> Path:
    return directory / CACHE_DIRECTORY_NAME / f"{task_name}.json"


def _load_record(directory: Path, task_name: str) -> TaskRecord | None:
    try:
        return read_record(_get_record_path(directory, task_name), TaskRecord)
    except InputError:
        return None


def _create_staging_directory(directory: Path, task_name: str) -> Path:
    cache_directory = directory / CACHE_DIRECTORY_NAME
    try:
        cache_directory.mkdir(parents=True, exist_ok=True)
        for abandoned_directory in cache_directory.glob(f"{glob.escape(task_name)}~*"):  # left by a killed run
            shutil.rmtree(abandoned_directory, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix=f"{task_name}~", dir=cache_directory))
    except OSError as error:
        raise InputError(
            f"cannot write to {directory} ({error.strerror}); choose a directory with --out-dir"
        ) from error


def _fingerprint_path(path: Path) -> Iterator[tuple[str, int, int]]:
    """Yield the name, size and modification time of a file, or of each file in a directory; nothing if absent."""
    try:
        status = path.stat()
    except OSError:
        return
    if not S_ISDIR(status.st_mode):
        yield path.name, status.st_size, status.st_mtime_ns
        return
    for child in path.iterdir():
        if child.is_file():
            yield from _fingerprint_path(child)


def _compute_file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _describe_output(path: Path, previous: OutputFile | None) -> OutputFile:
    digest = _compute_file_digest(path)
    if previous is not None and previous.digest == digest:
        # Identical content keeps its modification time, so the tasks that read it stay up to date.
        os.utime(path, ns=(previous.modified_ns, previous.modified_ns))
    status = path.stat()
    return OutputFile(status.st_size, status.st_mtime_ns, digest)


def _is_unmodified(path: Path, output: OutputFile) -> bool:
    try:
        status = path.stat()
        if status.st_size != output.size:
            return False
        return status.st_mtime_ns == output.modified_ns or _compute_file_digest(path) == output.digest
    except OSError:
        return False
