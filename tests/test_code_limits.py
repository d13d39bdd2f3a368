"""The limits on size that the linters do not check."""

import ast

from support import ROOT

MAX_FUNCTION_LINES = 50
MAX_SHELL_LINES = 300


def test_no_function_exceeds_line_limit():
    paths = [path for directory in ("utils_mtd", "local", "tests") for path in (ROOT / directory).rglob("*.py")]
    long_functions = [
        f"{path.relative_to(ROOT)}: {node.name}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef) and node.end_lineno - node.lineno + 1 > MAX_FUNCTION_LINES
    ]
    assert long_functions == []


def test_shell_scripts_stay_thin():
    scripts = [ROOT / "run.sh", *ROOT.glob("*_mtd/*.sh")]
    assert sum(len(path.read_text().splitlines()) for path in scripts) <= MAX_SHELL_LINES
