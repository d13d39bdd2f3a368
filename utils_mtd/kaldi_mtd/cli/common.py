"""What all tools share: Kaldi-style options, logging, one-line errors and progress bars."""

import argparse
import atexit
import contextvars
import gc
import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from io import TextIOWrapper
from types import FrameType
from typing import NoReturn, Protocol, override

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.option_files import read_option_file
from kaldi_mtd.io.overwrite import register_implicit_inputs

logger = logging.getLogger(__name__)

FAILURE_STATUS = 1
USAGE_ERROR_STATUS = 2
ALARM_STATUS = 3
_SIGNAL_STATUS_BASE = 128  # the shell's convention: 128 plus the signal number
_PROGRESS_DELAY_SECONDS = 0.5

type ToolFunction = Callable[[ToolParser], int | None]


class EntryPoint(Protocol):
    """Runs a tool with `argv`, by default the process's arguments, and returns the exit status."""

    def __call__(self, argv: Sequence[str] | None = None) -> int: ...


class ToolParser(argparse.ArgumentParser):
    """An argument parser with Kaldi's boolean options and `--config=FILE`, which the command line overrides."""

    def __init__(self, name: str, description: str | None, argv: Sequence[str]) -> None:
        super().__init__(
            prog=name,
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        self.argv = argv
        self._flag_names: set[str] = set()
        self.config_option = self.add_argument(
            "--config", metavar="FILE", action="append", help="read --name=value lines from FILE"
        )

    def add_flag(
        self, name: str, default: bool | None = False, *, help: str | None = None, dest: str | None = None
    ) -> None:
        """Add a boolean option, given as `--name`, `--name=true` or `--name=false`."""
        self.add_argument(name, type=parse_boolean, default=default, metavar="true|false", help=help, dest=dest)
        self._flag_names.add(name)

    def add_second_core_option(self) -> None:
        self.add_flag("--second-core", default=True, help="process a large file on two cores (default: true)")

    def parse_arguments(self) -> argparse.Namespace:
        """Parse the --config files and then the command line. Without arguments, print the help and exit."""
        if not self.argv:
            self.print_help(sys.stderr)
            self.exit(USAGE_ERROR_STATUS)
        config_paths = self._find_config_paths()
        register_implicit_inputs(config_paths)
        arguments = []
        for path in config_paths:
            arguments.extend(read_option_file(path))
        # A bare flag gets its value here, so that argparse does not consume the next positional argument.
        arguments.extend(f"{argument}=true" if argument in self._flag_names else argument for argument in self.argv)
        return self.parse_intermixed_args(arguments)

    @override
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR_STATUS, f"{self.prog}: error: {message} (see {self.prog} --help)\n")

    def _find_config_paths(self) -> list[str]:
        config_parser = argparse.ArgumentParser(self.prog, add_help=False, allow_abbrev=False, exit_on_error=False)
        config_parser.add_argument("--config", action="append", default=[])
        try:
            options, _ = config_parser.parse_known_args(self.argv)
        except argparse.ArgumentError as error:
            self.error(str(error))
        return list(options.config)


def parse_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected true or false, got {text!r}")
    return text.lower() == "true"


def parse_names(text: str) -> list[str]:
    """Parse a comma-separated list, ignoring empty items."""
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_column_indices(text: str) -> list[int]:
    """Parse a colon-separated list of non-negative integers, which may be empty."""
    fields = text.split(":") if text else []
    if not all(field.isdecimal() for field in fields):
        raise argparse.ArgumentTypeError(f"expected column numbers between colons, such as 0:1, got {text!r}")
    return [int(field) for field in fields]


def define_tool(name: str) -> Callable[[ToolFunction], EntryPoint]:
    """Turn `main(parser)` into the entry point of the tool `name`. The module's docstring is the help text.

    While `main` runs, the package's log goes to stderr and, if the tool's module imports pandas, pandas accepts keys
    that are not UTF-8. An InputError, OSError or MemoryError becomes one line on stderr and exit status 1.
    """

    def create_entry_point(tool_function: ToolFunction) -> EntryPoint:
        def main(argv: Sequence[str] | None = None) -> int:
            description = sys.modules[tool_function.__module__].__doc__
            parser = ToolParser(name, description, sys.argv[1:] if argv is None else argv)
            _configure_process()
            with _log_to_stderr(name), use_python_strings() if "pandas" in sys.modules else nullcontext():
                # In a copied context, the --config files of this call are not implicit inputs of a later call.
                return contextvars.copy_context().run(_run_tool, tool_function, parser)

        return main

    return create_entry_point


def _configure_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    signal.signal(signal.SIGTERM, _exit_on_signal)
    atexit.register(gc.freeze)  # the interpreter then exits without a last collection of every object


def _exit_on_signal(signal_number: int, frame: FrameType | None) -> NoReturn:
    """Unwind the stack, which removes partial output files."""
    sys.exit(_SIGNAL_STATUS_BASE + signal_number)


def _run_tool(tool_function: ToolFunction, parser: ToolParser) -> int:
    try:
        status = tool_function(parser)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        return _SIGNAL_STATUS_BASE + signal.SIGINT
    except BrokenPipeError:
        sys.stdout = sys.stderr  # otherwise Python flushes stdout again at exit, and prints a second error
        message = "the program reading the output closed the pipe, so the output is incomplete"
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "out of memory; split long recordings into segments, or give the job more memory"
    logger.error(" ".join(message.splitlines()))
    return FAILURE_STATUS


class _ToolLogFormatter(logging.Formatter):
    """Formats records as "tool: message", and from warnings up as "tool: warning: message"."""

    def __init__(self, tool_name: str) -> None:
        super().__init__()
        self._tool_name = tool_name

    @override
    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        if record.levelno >= logging.WARNING:
            return f"{self._tool_name}: {record.levelname.lower()}: {message}"
        return f"{self._tool_name}: {message}"


@contextmanager
def _log_to_stderr(tool_name: str) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_ToolLogFormatter(tool_name))
    package_logger = logging.getLogger("kaldi_mtd")
    previous_level = package_logger.level
    previous_propagate = package_logger.propagate
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.INFO)
    package_logger.propagate = False  # Lhotse installs a root handler, which would print each line twice
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)
        package_logger.propagate = previous_propagate


def show_progress[T](items: Iterable[T], unit: str = "utt") -> Iterable[T]:
    """Wrap `items` in a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, unit=f" {unit}", delay=_PROGRESS_DELAY_SECONDS, leave=False)
