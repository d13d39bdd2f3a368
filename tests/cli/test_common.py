"""define_tool and ToolParser, through a minimal tool in its own process, and `python -m kaldi_mtd`."""

import os
import sys
from pathlib import Path

import pytest

TOOL_SCRIPT = r'''
"""A tool for tests."""
import logging
import os
import signal
import sys

from kaldi_mtd.cli.common import define_tool
from kaldi_mtd.io.files import open_atomic, read_text
from kaldi_mtd.io.overwrite import require_distinct_output

logger = logging.getLogger("kaldi_mtd.example")


@define_tool("tool")
def main(parser):
    parser.add_flag("--flag")
    parser.add_argument("action")
    parser.add_argument("path", nargs="?")
    args = parser.parse_arguments()
    match args.action:
        case "flag":
            print(args.flag)
        case "log":
            logging.basicConfig()
            logger.debug("debug message")
            logger.info("info message")
            logger.warning("warning message")
        case "pandas":
            print("pandas" in sys.modules)
        case "read":
            read_text(args.path)
        case "check":
            require_distinct_output(args.path, ["ark:-"])
        case "terminate":
            with open_atomic(args.path):
                os.kill(os.getpid(), signal.SIGTERM)


sys.exit(main())
'''


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_example_tool(run_tool):
    return lambda *arguments, **options: run_tool(sys.executable, "-c", TOOL_SCRIPT, *arguments, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "False"),
        (["--flag"], "True"),
        (["--flag=TRUE"], "True"),
        (["--config=tool.conf"], "True"),
        (["--flag=false", "--config=tool.conf"], "False"),
    ],
)
def test_parse_reads_flag_from_command_line_before_config_file(run_example_tool, options, expected):
    Path("tool.conf").write_text("--flag\n")
    assert run_example_tool(*options, "flag").stdout.strip() == expected


@pytest.mark.parametrize("option", ["--flag=yes", "--unknown", "--config"])
def test_parse_reports_usage_error_in_one_line(run_example_tool, option):
    result = run_example_tool("flag", option, ok=False)
    (line,) = result.stderr.splitlines()
    assert line.startswith("tool: error: ")
    assert result.returncode == 2


def test_parse_prints_help_without_arguments(run_example_tool):
    result = run_example_tool(ok=False)
    assert "A tool for tests." in result.stderr
    assert result.returncode == 2


def test_define_tool_logs_each_message_once_with_tool_name(run_example_tool):
    assert run_example_tool("log").stderr == "tool: info message\ntool: warning: warning message\n"


def test_define_tool_does_not_import_pandas(run_example_tool):
    assert run_example_tool("pandas").stdout.split() == ["False"]


def test_define_tool_reports_missing_file_in_one_line(run_example_tool):
    result = run_example_tool("read", "100%s.txt", ok=False)
    assert result.stderr == "tool: error: 100%s.txt: No such file or directory\n"
    assert result.returncode == 1


def test_define_tool_removes_partial_output_on_sigterm(run_example_tool):
    assert run_example_tool("terminate", "output", ok=False).returncode == 143
    assert os.listdir() == []


def test_define_tool_treats_config_file_as_input(run_example_tool):
    Path("tool.conf").write_text("--flag\n")
    result = run_example_tool("--config=tool.conf", "check", "tool.conf", ok=False)
    assert "tool.conf: the output is also an input" in result.stderr


def test_define_tool_treats_redirected_stdin_as_input(run_example_tool):
    Path("in.ark").touch()
    with open("in.ark") as stdin:
        result = run_example_tool("check", "ark:in.ark", stdin=stdin, ok=False)
    assert "in.ark: the output is also an input" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["unknown"], ["common"], ["--stage"], ["a.b"], [""]])
def test_python_m_prints_usage_without_tool_module(run_tool, arguments):
    result = run_tool(sys.executable, "-m", "kaldi_mtd", *arguments, ok=False)
    assert result.stderr.startswith("usage: python -m kaldi_mtd")
    assert result.returncode == 2


def test_python_m_runs_tool_module(run_tool):
    assert "usage: mtd-install" in run_tool(sys.executable, "-m", "kaldi_mtd", "install", "--help").stdout
