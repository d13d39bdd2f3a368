"""Readers of the files that set options or the environment. Shell files are evaluated by bash, as in Kaldi."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from kaldi_mtd.config.analysis import OPTIONS
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import encode_text, read_text
from kaldi_mtd.io.option_files import read_option_file

type OptionTexts = dict[str, list[str]]  # each option's values, unparsed, in order of occurrence

_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_END_MARKER = "MTD_FILES_WERE_READ"  # absent from the output if a sourced file calls exit


def read_shell_options(path: Path, option_names: Iterable[str] = OPTIONS) -> OptionTexts:
    """Return the options that a file of `name=value` shell assignments sets. Other variables are ignored."""
    text = read_text(path)
    if all(line.lstrip().startswith("#") or not line.strip() for line in text.splitlines()):
        return {}
    names = " ".join(option_names)
    script = f"""unset {names}; set -e; eval "$(cat)" >&2
        for _name in {names}; do [[ ! -v $_name ]] || printf '%s=%s\\0' "$_name" "${{!_name}}"; done"""
    completed = subprocess.run(["bash", "-c", script], input=encode_text(text), capture_output=True)
    if completed.returncode != 0:
        cause = os.fsdecode(completed.stderr).strip().rpartition("\n")[2].split(": ", 2)[-1]
        raise InputError(f"{path}: {cause}; write each setting as name=value, with no spaces around the =")
    return {name: value.split("\n") for name, value in _parse_assignments(completed.stdout).items()}


def read_decode_options(path: Path) -> OptionTexts:
    """Return the options of a decode directory's mtd.conf, which holds `--name=value` lines."""
    texts: OptionTexts = {}
    for argument in read_option_file(path):
        flag, _, value = argument.partition("=")
        texts.setdefault(flag.removeprefix("--").replace("-", "_"), []).append(value)
    return texts


def load_recipe_environment(recipe_root: Path) -> dict[str, str]:
    """Return the environment for a recipe's commands: this process's, changed by path.sh and cmd.sh."""
    environment = dict(os.environ) | {"PWD": str(recipe_root)}
    files = [name for name in ("path.sh", "cmd.sh") if (recipe_root / name).is_file()]
    if files:
        sources = "".join(f". ./{shlex.quote(name)} >&2\n" for name in files)
        script = f"{sources}export decode_cmd {_END_MARKER}=1; /usr/bin/env -0"
        completed = subprocess.run(
            ["bash", "-c", script], cwd=recipe_root, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        environment = _parse_assignments(completed.stdout)
        if environment.pop(_END_MARKER, None) is None:
            raise InputError(f"{recipe_root}: {' or '.join(files)} exited with status {completed.returncode}; fix it")
    single_threaded = dict.fromkeys(_THREAD_COUNT_VARIABLES, "1")  # a job gets one core
    return environment | single_threaded | {"MTD_PYTHON": sys.executable}


def _parse_assignments(output: bytes) -> dict[str, str]:
    assignments = (os.fsdecode(entry).partition("=") for entry in output.split(b"\0") if entry)
    return {name: value for name, _, value in assignments}
