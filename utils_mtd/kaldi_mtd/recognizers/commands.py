"""Building and running shell commands in a recipe."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import decode_text
from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.shell import ShellContext

_COMMAND_NOT_FOUND_STATUS = 127


def quote_path(path: Path, shell: ShellContext, prefix: str = "") -> str:
    """Return `prefix` and `path` as one shell word. It is relative, so Kaldi never parses the recipe's location."""
    return shlex.quote(prefix + format_path(path, shell.directory))


def format_hook_command(hook: Path, arguments: Iterable[Path | str], shell: ShellContext) -> str:
    """Return the command that runs a script of local/. One that lost its execute permission runs under bash."""
    if not hook.is_file():
        raise InputError(f"{hook} is missing; restore it with mtd-install")
    words = [quote_path(word, shell) if isinstance(word, Path) else shlex.quote(word) for word in arguments]
    interpreter = [] if os.access(hook, os.X_OK) else ["bash"]
    return " ".join([*interpreter, shlex.quote(str(hook)), *words])


def has_kaldi(shell: ShellContext) -> bool:
    entries = (shell.environment or os.environ).get("PATH", "").split(os.pathsep)
    search_path = os.pathsep.join(str(shell.resolve_path(entry)) for entry in entries)
    return shutil.which("lattice-best-path", path=search_path) is not None


def run_command(command: str, shell: ShellContext) -> bytes:
    """Run a pipeline of Kaldi's programs and return its output. A failure raises InputError with Kaldi's message."""
    completed = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=shell.directory,
        env=shell.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if completed.returncode == 0:
        return completed.stdout
    log = decode_text(completed.stderr).strip()
    last_line = log.rpartition("\n")[2] or "no message"
    if completed.returncode == _COMMAND_NOT_FOUND_STATUS:
        raise InputError(f"{last_line}; add Kaldi's binaries to the PATH in path.sh")
    kaldi_error = re.search(r"ERROR \S+ (.*)", log)
    raise InputError(f"`{command}` failed: {kaldi_error[1] if kaldi_error else last_line}")
