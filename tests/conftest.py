"""Fixtures for all tests. In CI, a missing Kaldi or Lhotse is a failure rather than a skip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import tiny
from support import ROOT, require_dependency

MAX_ERROR_LENGTH = 3000  # characters of a failed command's stderr

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
os.environ.update(MTD_PYTHON=sys.executable, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], str(ROOT / ".kaldi/bin")])


@pytest.fixture(scope="session")
def shared():
    """The directory of the real recipes, which are not in the repository."""
    directory = ROOT.parent / "shared"
    if not (directory / "recipe").is_dir():
        pytest.skip("needs the real recipe in ../shared")
    return directory


@pytest.fixture(scope="session")
def run_kaldi():
    """A function that runs a shell command with Kaldi's binaries on the PATH, and returns its stdout."""
    require_dependency(shutil.which("copy-feats"), "Kaldi's binaries on the PATH")

    def run(command, cwd=None):
        process = subprocess.run(["bash", "-eo", "pipefail", "-c", command], cwd=cwd, capture_output=True)
        assert process.returncode == 0, process.stderr.decode(errors="replace")[-MAX_ERROR_LENGTH:]
        return process.stdout.decode(errors="surrogateescape")

    return run


@pytest.fixture(scope="session")
def run_tool():
    """A function that runs a program, asserts that it prints no traceback, and returns the CompletedProcess.

    With ok=True the exit status must be 0, with ok=False it must not be, and with ok=None it is not checked.
    """

    def run(program, *arguments, ok=True, **options):
        command = [program, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, encoding="utf-8", errors="surrogateescape", **options)
        assert "Traceback" not in process.stderr, process.stderr
        if ok is not None:
            assert (process.returncode == 0) == ok, process.stderr
        return process

    return run


@pytest.fixture(scope="session")
def run_sh(run_tool):
    """A function that runs run.sh in a recipe, with the options of `run_tool`."""

    def run(recipe, *arguments, **options):
        return run_tool(ROOT / "run.sh", *arguments, cwd=recipe, **options)

    return run


@pytest.fixture(scope="session")
def built_recipe(run_kaldi, tmp_path_factory):
    """The recipe of tiny.py. All tests share it, so none may modify it."""
    recipe = tmp_path_factory.mktemp("tiny")
    tiny.build_recipe(recipe, run_kaldi)
    return recipe


@pytest.fixture
def tiny_recipe(built_recipe, tmp_path):
    """A copy of `built_recipe` that the test may modify."""
    return shutil.copytree(built_recipe, tmp_path / "recipe")
