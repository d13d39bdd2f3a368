"""The task cache and the runner, with a task that copies its input."""

import os
import shutil
from pathlib import Path

import msgspec
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.dependencies import Untracked
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.executors import LocalExecutor
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task


class CopyTask(Task, frozen=True, kw_only=True):
    name = "copy"

    source: Path
    output_names: tuple[str, ...] = ("plots/copy.txt",)
    is_untracked: bool = False

    def list_inputs(self, shell):
        return [self.source, Untracked.INPUT] if self.is_untracked else [self.source]

    def run(self, context):
        text = self.source.read_text()
        for name in self.output_names:
            path = context.staging_directory / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        if text == "invalid":
            raise InputError("the input is invalid")


class PersistentCopyTask(CopyTask, frozen=True, kw_only=True):
    keeps_previous_outputs = True


@pytest.fixture
def task(tmp_path):
    (tmp_path / "recipe").mkdir()
    source = tmp_path / "recipe/input.txt"
    source.write_text("first")
    return CopyTask(output_directory=tmp_path / "recipe/out", source=source)


def run_task(task, *, protected_files=(), **options):
    """Run the task as a new run of the pipeline would, and return whether it was outdated."""
    shell = ShellContext(task.source.parent)
    changes = []
    cache = TaskCache(shell, protected_files)
    TaskRunner(cache, LocalExecutor(shell, 1), before_change=changes.append, **options).run(task)
    return bool(changes)


def get_output(task):
    return task.output_directory / "plots/copy.txt"


def read_backups(task):
    return [path.read_text() for path in task.output_directory.glob("mtd_backup/**/*.txt")]


def test_task_runs_once_until_its_input_changes(task):
    assert run_task(task)
    assert not run_task(task)
    task.source.write_text("other")
    assert run_task(task)
    assert get_output(task).read_text() == "other"
    assert read_backups(task) == []


def test_parameter_change_reruns_task_and_removes_its_old_outputs(task):
    run_task(task)
    assert run_task(msgspec.structs.replace(task, output_names=("renamed.txt",)))
    assert (task.output_directory / "renamed.txt").is_file()
    assert not (task.output_directory / "plots").exists()


def test_version_change_reruns_task(task, monkeypatch):
    run_task(task)
    monkeypatch.setattr(CopyTask, "version", 2)
    assert run_task(task)


def test_deleted_output_is_written_again(task):
    run_task(task)
    get_output(task).unlink()
    assert run_task(task)
    assert get_output(task).read_text() == "first"


def test_moved_recipe_stays_up_to_date(task, tmp_path):
    run_task(task)
    root = Path(shutil.move(tmp_path / "recipe", tmp_path / "moved"))
    assert not run_task(CopyTask(output_directory=root / "out", source=root / "input.txt"))


def test_linked_spelling_of_path_has_same_key(task, tmp_path):
    run_task(task)
    (tmp_path / "recipe/link").symlink_to("out")
    assert not run_task(msgspec.structs.replace(task, output_directory=tmp_path / "recipe/link"))


def test_identical_output_keeps_its_modification_time(task):
    run_task(task)
    modified_ns = get_output(task).stat().st_mtime_ns
    os.utime(task.source, ns=(1, 1))
    assert run_task(task)
    assert get_output(task).stat().st_mtime_ns == modified_ns


def test_untracked_input_reruns_task_in_every_run(task):
    task = msgspec.structs.replace(task, is_untracked=True)
    run_task(task)
    assert run_task(task)
    assert not run_task(task, trust_untracked=True)


def test_user_file_beside_outputs_survives_rerun_and_discard(task):
    run_task(task)
    user_file = task.output_directory / "plots/my_figure.pdf"
    user_file.write_text("mine")
    task.source.write_text("other")
    run_task(task)
    TaskCache(ShellContext()).discard_task(task.output_directory, task.name)
    assert list(user_file.parent.iterdir()) == [user_file]


def test_edited_output_is_backed_up(task):
    run_task(task)
    get_output(task).write_text("notes")
    assert run_task(task)
    assert get_output(task).read_text() == "first"
    assert read_backups(task) == ["notes"]


def test_unrecorded_file_at_output_path_is_backed_up(task):
    get_output(task).parent.mkdir(parents=True)
    get_output(task).write_text("from an older release")
    run_task(task)
    assert read_backups(task) == ["from an older release"]


def test_link_at_output_path_does_not_overwrite_its_target(task, tmp_path):
    target = tmp_path / "target.txt"
    target.write_text("mine")
    get_output(task).parent.mkdir(parents=True)
    get_output(task).symlink_to(target)
    run_task(task)
    assert target.read_text() == "mine"


@pytest.mark.parametrize("has_run", [False, True])
def test_output_that_is_also_an_input_is_refused(task, has_run):
    if has_run:
        run_task(task)
    get_output(task).parent.mkdir(parents=True, exist_ok=True)
    get_output(task).write_text("annotated")
    with pytest.raises(InputError, match="also one of its outputs"):
        run_task(task, protected_files=[get_output(task).resolve()])
    assert get_output(task).read_text() == "annotated"


def test_failed_task_leaves_no_output(task):
    run_task(task)
    task.source.write_text("invalid")
    with pytest.raises(InputError, match="invalid"):
        run_task(task)
    assert [path for path in task.output_directory.rglob("*") if path.is_file()] == []


def test_failed_persistent_task_keeps_previous_output(task):
    task = PersistentCopyTask(output_directory=task.output_directory, source=task.source)
    run_task(task)
    task.source.write_text("invalid")
    with pytest.raises(InputError):
        run_task(task)
    assert get_output(task).read_text() == "first"


def test_damaged_record_reruns_task_without_backing_up_identical_output(task):
    run_task(task)
    (task.output_directory / ".cache/copy.json").write_text("{")
    assert run_task(task)
    assert read_backups(task) == []
