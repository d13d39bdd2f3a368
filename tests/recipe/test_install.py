"""The wheel, mtd-install and the bundled example."""

import os
import shutil
import site
import sys

import pytest

from support import ROOT, get_environment_without_kaldi, read_rows

MAX_EXAMPLE_BYTES = 6e6
SCRIPT_PATTERNS = ("run.sh", "*_mtd/*.sh", "local/*.*", "conf/*.conf")


@pytest.fixture(scope="module")
def wheel_environment(run_tool, tmp_path_factory):
    """A virtual environment with the built wheel. It shares this environment's libraries, but not the checkout."""
    build_directory = tmp_path_factory.mktemp("wheel")
    environment = build_directory / "environment"
    python = environment / "bin/python"
    run_tool(sys.executable, "-m", "build", "--no-isolation", "--outdir", build_directory, ROOT)  # through the sdist
    (wheel,) = build_directory.glob("*.whl")
    run_tool(sys.executable, "-m", "venv", "--without-pip", environment)
    run_tool(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    (site_packages,) = environment.glob("lib/*/site-packages")
    (site_packages / "libraries.pth").write_text(site.getsitepackages()[0])
    assert str(environment) in run_tool(python, "-c", "import kaldi_mtd; print(kaldi_mtd.__file__)").stdout
    return environment


@pytest.fixture
def run_install(run_tool, wheel_environment, tmp_path):
    """Runs the wheel's mtd-install with tmp_path as the recipe."""
    return lambda: run_tool(wheel_environment / "bin/mtd-install", tmp_path)


@pytest.fixture
def plugin_directory(run_install, tmp_path):
    run_install()
    return tmp_path / "mtd"


@pytest.fixture
def wheel_plugin_directory(wheel_environment, tmp_path_factory):
    """The files that mtd-install copies. A test edits them to simulate a new release; they are restored afterwards."""
    (directory,) = wheel_environment.glob("lib/*/site-packages/kaldi_mtd/plugin")
    backup = shutil.copytree(directory, tmp_path_factory.mktemp("backup") / "plugin")
    yield directory
    shutil.copytree(backup, directory, dirs_exist_ok=True)


@pytest.mark.parametrize("pattern", SCRIPT_PATTERNS)
def test_install_copies_scripts_with_executable_bit(plugin_directory, pattern):
    scripts = list(ROOT.glob(pattern))
    assert scripts
    for script in scripts:
        installed_script = plugin_directory / script.relative_to(ROOT)
        assert installed_script.read_bytes() == script.read_bytes()
        assert os.access(installed_script, os.X_OK) == os.access(script, os.X_OK), script


def test_installed_plugin_runs_example_without_kaldi(run_tool, plugin_directory):
    environment = get_environment_without_kaldi()
    del environment["MTD_PYTHON"]
    result = run_tool("./run.sh", cwd=plugin_directory, env=environment)
    output_directory = plugin_directory / "example_run/exp/tdnn/decode_test_noisy/scoring_mtd"
    utterances = read_rows(output_directory / "per_utt.tsv")
    assert utterances.mu_post.corr(utterances.per) < -0.8
    assert utterances.degradation_post.mean() > 0.3
    assert "report.html" in result.stderr
    assert (output_directory / "report.html").is_file()
    assert (output_directory / "tree_phones.txt").is_file()


def test_upgrade_keeps_edited_file_and_updates_others(run_install, plugin_directory, wheel_plugin_directory):
    (plugin_directory / "conf/mtd.conf").write_text("# edited\n")
    (wheel_plugin_directory / "conf/mtd.conf").write_text("# newer\n")
    (wheel_plugin_directory / "run.sh").write_text("# newer\n")
    (wheel_plugin_directory / "local/posteriors.sh").unlink()
    for _ in range(2):
        assert "kept your edits" in run_install().stderr
    assert (plugin_directory / "conf/mtd.conf").read_text() == "# edited\n"
    assert (plugin_directory / "conf/mtd.conf.new").read_text() == "# newer\n"
    assert (plugin_directory / "run.sh").read_text() == "# newer\n"
    assert not (plugin_directory / "local/posteriors.sh").exists()


def test_upgrade_keeps_edited_file_that_release_removed(run_install, plugin_directory, wheel_plugin_directory):
    (plugin_directory / "local/posteriors.sh").write_text("# edited\n")
    (wheel_plugin_directory / "local/posteriors.sh").unlink()
    run_install()
    assert (plugin_directory / "local/posteriors.sh").read_text() == "# edited\n"


def test_reinstall_writes_no_new_version_of_unchanged_file(run_install, plugin_directory):
    (plugin_directory / "conf/mtd.conf").write_text("# edited\n")
    assert "kept your edits" in run_install().stderr
    assert not (plugin_directory / "conf/mtd.conf.new").exists()


def test_install_rejects_directory_that_it_did_not_create(run_tool, tmp_path):
    (tmp_path / "mtd").mkdir()
    (tmp_path / "mtd/run.sh").write_text("unrelated")
    assert "not written by mtd-install" in run_tool("mtd-install", tmp_path, ok=False).stderr
    assert os.listdir(tmp_path / "mtd") == ["run.sh"]


def test_example_is_small():
    file_sizes = [path.stat().st_size for path in (ROOT / "example").rglob("*") if path.is_file()]
    assert sum(file_sizes) < MAX_EXAMPLE_BYTES


def test_example_transcripts_contain_only_word_ids():
    lines = (ROOT / "example/data/test_noisy/text").read_text().splitlines()
    assert lines
    for line in lines:
        _, *words = line.split()
        assert all(word.isdigit() for word in words), line
