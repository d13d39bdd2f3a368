"""Install the plugin's scripts into a recipe, as <recipe>/mtd/. Nothing else in the recipe is modified.

Run it again to upgrade. A file that you have edited is kept, and its new version is written beside it as NAME.new.

example:
  mtd-install ~/kaldi/egs/wsj/s5 && cd ~/kaldi/egs/wsj/s5 && mtd/run.sh --stage 3
"""

import hashlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path

import kaldi_mtd
from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import open_atomic, write_text
from kaldi_mtd.io.text import read_optional_map, write_map

logger = logging.getLogger(__name__)

_PLUGIN_FILE_PATTERNS = ("run.sh", "conf/*.conf", "local/*.*", "steps_mtd/*.sh", "utils_mtd/*.sh", "example/**/*")
# Each file's checksum as installed, which distinguishes a user's edit from an unedited older version.
_MANIFEST_NAME = ".installed"
_EXECUTABLE_MODE = 0o755


@define_tool("mtd-install")
def main(parser: ToolParser) -> None:
    parser.add_argument("recipe", type=Path, help="the recipe directory, which contains data/ and exp/")
    recipe = parser.parse_arguments().recipe
    if not recipe.is_dir():
        raise InputError(f"{recipe}: no such directory; pass the recipe directory, which contains data/ and exp/")
    plugin_directory = recipe / "mtd"
    file_count = install_plugin(plugin_directory)
    logger.info("installed %d files; now run %s/run.sh --stage 3", file_count, plugin_directory)


def install_plugin(plugin_directory: Path) -> int:
    """Install or upgrade the plugin in `plugin_directory`, and return the number of files that it consists of."""
    manifest_path = plugin_directory / _MANIFEST_NAME
    if plugin_directory.is_dir() and any(plugin_directory.iterdir()) and not manifest_path.is_file():
        raise InputError(
            f"{plugin_directory} exists and was not written by mtd-install; move it away, or if it is a clone, git pull"
        )
    previous_checksums = read_optional_map(manifest_path)
    write_map(manifest_path, previous_checksums)  # written first, so that an interrupted installation can be resumed

    source_paths = _list_plugin_files()
    for name, source_path in source_paths.items():
        _install_file(source_path, plugin_directory / name, previous_checksums.get(name))
    obsolete_checksums = {name: checksum for name, checksum in previous_checksums.items() if name not in source_paths}
    _remove_unedited_files(plugin_directory, obsolete_checksums)

    write_text(plugin_directory / "conf/python", sys.executable + "\n")
    write_map(manifest_path, {name: _compute_checksum(path) for name, path in source_paths.items()})
    return len(source_paths)


def _list_plugin_files() -> dict[str, Path]:
    """Return the source of each plugin file, by its path relative to the plugin directory."""
    package_directory = Path(kaldi_mtd.__path__[0])
    source_root = package_directory / "plugin"  # in a wheel
    if not source_root.is_dir():
        source_root = package_directory.parents[1]  # in a clone
    source_paths = {}
    for pattern in _PLUGIN_FILE_PATTERNS:
        for path in source_root.glob(pattern):
            if path.is_file():
                source_paths[str(path.relative_to(source_root))] = path
    return source_paths


def _install_file(source_path: Path, destination: Path, previous_checksum: str | None) -> None:
    new_checksum = _compute_checksum(source_path)
    current_checksum = _compute_checksum(destination) if destination.exists() else None
    if current_checksum == new_checksum:
        return
    if current_checksum is None or current_checksum == previous_checksum:
        _copy_file(source_path, destination)
        return
    logger.info("kept your edits to %s", destination)
    if new_checksum != previous_checksum:
        _copy_file(source_path, destination.with_name(f"{destination.name}.new"))


def _copy_file(source_path: Path, destination: Path) -> None:
    content = source_path.read_bytes()
    with open_atomic(destination) as stream:
        stream.write(content)
    if content.startswith(b"#!"):  # wheels do not reliably preserve the executable bit
        destination.chmod(_EXECUTABLE_MODE)


def _remove_unedited_files(plugin_directory: Path, installed_checksums: Mapping[str, str]) -> None:
    for name, installed_checksum in installed_checksums.items():
        path = plugin_directory / name
        if path.is_file() and _compute_checksum(path) == installed_checksum:
            path.unlink()


def _compute_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
