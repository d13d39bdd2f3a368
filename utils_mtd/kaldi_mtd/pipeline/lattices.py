"""Tasks on a decode's lattices, one per lattice file: confidence measures for stage 3, and best paths for stage 4."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, NamedTuple, override

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.io.dependencies import Dependency
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.measures.lattice import read_lattice_measures
from kaldi_mtd.measures.table import write_measures
from kaldi_mtd.pipeline.cache import CACHE_DIRECTORY_NAME
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.task import Task, TaskContext
from kaldi_mtd.recognizers.commands import quote_path, run_command
from kaldi_mtd.recognizers.kaldi.lattices import format_best_path_command, format_lattice_command
from kaldi_mtd.scoring.token_type import TokenType


class BestPaths(NamedTuple):
    word_files: tuple[Path, ...] = ()
    phone_files: tuple[Path, ...] = ()


class _LatticeTask(Task, frozen=True, kw_only=True):
    name_prefix: ClassVar[str]

    lattice_file: Path
    number: int

    @property
    @override
    def name(self) -> str:
        return f"{self.name_prefix}.{self.number}"

    def get_output_path(self, directory: Path, suffix: str) -> Path:
        return directory / f"{self.number}.{suffix}"


class LatticeMeasureTask(_LatticeTask, frozen=True, kw_only=True):
    name_prefix = "lattices"

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return [self.lattice_file]

    @override
    def run(self, context: TaskContext) -> None:
        rspecifier = f"ark:{format_lattice_command([self.lattice_file], context.shell)} |"
        rows = read_lattice_measures(rspecifier, context=context.shell)
        write_measures(self.get_output_path(context.staging_directory, "tsv"), rows)


class BestPathTask(_LatticeTask, frozen=True, kw_only=True):
    """Writes word ids and, given a model, phone ids."""

    name_prefix = "best_path"

    lm_weight: str
    insertion_penalty: str
    model_file: Path | None

    @override
    def list_inputs(self, shell: ShellContext) -> Iterable[Dependency]:
        return [self.lattice_file, self.model_file] if self.model_file else [self.lattice_file]

    @override
    def run(self, context: TaskContext) -> None:
        shell = context.shell
        words = quote_path(self.get_output_path(context.staging_directory, "words"), shell, prefix="ark,t:")
        command = format_lattice_command([self.lattice_file], shell)
        command += f" | {format_best_path_command(self.lm_weight, self.insertion_penalty)} {words}"
        if self.model_file is not None:
            phones = quote_path(self.get_output_path(context.staging_directory, "phones"), shell, prefix="ark,t:")
            command += f" ark:- | ali-to-phones {quote_path(self.model_file, shell)} ark:- {phones}"
        run_command(command, shell)


def run_lattice_measures(evaluation_set: EvaluationSet, runner: TaskRunner) -> tuple[Path, ...]:
    """Return the tables of lattice measures. A phone loop has none, since they describe words."""
    if evaluation_set.decoding is None or evaluation_set.token_type == TokenType.PHONE:
        return ()
    directory = _get_work_directory(evaluation_set)
    tasks = [
        LatticeMeasureTask(output_directory=directory, lattice_file=path, number=number)
        for number, path in enumerate(evaluation_set.decoding.lattice_files, 1)
    ]
    log_prefix = evaluation_set.output_directory / "log/lattices"
    runner.run_jobs(tasks, log_prefix, f"measuring the lattices of {evaluation_set.name}")
    return tuple(task.get_output_path(directory, "tsv") for task in tasks)


def run_best_paths(evaluation_set: EvaluationSet, runner: TaskRunner) -> BestPaths:
    decoding = evaluation_set.decoding
    if decoding is None or decoding.lm_weight is None or evaluation_set.scoring is None:
        return BestPaths()
    directory = _get_work_directory(evaluation_set)
    model_file = evaluation_set.model_directory / "final.mdl" if evaluation_set.scoring.phone_table else None
    tasks = [
        BestPathTask(
            output_directory=directory,
            lattice_file=path,
            number=number,
            lm_weight=decoding.lm_weight,
            insertion_penalty=decoding.insertion_penalty,
            model_file=model_file,
        )
        for number, path in enumerate(decoding.lattice_files, 1)
    ]
    log_prefix = evaluation_set.output_directory / "log/best_path"
    runner.run_jobs(tasks, log_prefix, f"finding the best paths of {evaluation_set.name}")
    return BestPaths(
        word_files=tuple(task.get_output_path(directory, "words") for task in tasks),
        phone_files=tuple(task.get_output_path(directory, "phones") for task in tasks if model_file),
    )


def _get_work_directory(evaluation_set: EvaluationSet) -> Path:
    return evaluation_set.output_directory / CACHE_DIRECTORY_NAME / "lattices"
