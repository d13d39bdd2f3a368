"""Finds the recipe and the plugin directory of a run, and loads its options."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kaldi_mtd.config.analysis import AnalysisConfig
from kaldi_mtd.config.files import OptionTexts, read_shell_options
from kaldi_mtd.config.layers import ConfigLayers, parse_options
from kaldi_mtd.config.values import PathLocator
from kaldi_mtd.exceptions import InputError, add_error_context

logger = logging.getLogger(__name__)

_SETTINGS_FILE = "conf/mtd.conf"
_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


def find_packaged_plugin() -> Path:
    """Return the directory of the shipped scripts: inside an installed wheel, or the root of a clone."""
    bundled = _PACKAGE_DIRECTORY / "plugin"
    return bundled if bundled.is_dir() else _PACKAGE_DIRECTORY.parents[1]


def get_plugin_path(config: AnalysisConfig, name: str) -> Path:
    """Return the path of a hook or a configuration file, such as local/decode.sh."""
    return (config.plugin_dir or find_packaged_plugin()) / name


def is_recipe(directory: Path) -> bool:
    """A Kaldi recipe has a path.sh. An icefall one has data/, and exp/ or <model>/exp/."""
    if (directory / "path.sh").is_file():
        return True
    return (directory / "data").is_dir() and (any(directory.glob("exp*/")) or any(directory.glob("*/exp*/")))


def load_config_layers(texts: OptionTexts, config_files: Sequence[Path], invocation_directory: Path) -> ConfigLayers:
    """Return the layers of a run whose explicit options are `texts`, over those of its --config files."""
    sources = []
    for path in config_files:
        if not (invocation_directory / path).is_file():
            raise InputError(f"--config: there is no file {path}")
        sources.append(read_shell_options(invocation_directory / path))
    sources.append(texts)
    explicit_texts = {name: values for source in sources for name, values in source.items()}
    if "metadata" in explicit_texts:
        explicit_texts["metadata"] = [value for source in sources for value in source.get("metadata", ())]

    plugin_directory = _get_directory(explicit_texts, "plugin_dir", invocation_directory)
    file_texts = _read_settings(plugin_directory) if plugin_directory else {}
    recipe_root = _find_recipe(file_texts | explicit_texts, plugin_directory, invocation_directory).resolve()
    if plugin_directory is None:
        has_plugin = (recipe_root / "mtd/steps_mtd").is_dir()
        plugin_directory = recipe_root / "mtd" if has_plugin else find_packaged_plugin()
        file_texts = _read_settings(plugin_directory)

    locator = PathLocator(recipe_root, invocation_directory)
    explicit_texts |= {"recipe": [str(recipe_root)], "plugin_dir": [str(plugin_directory)]}
    file_texts = {name: text for name, text in file_texts.items() if name == "metadata" or name not in explicit_texts}
    with add_error_context(plugin_directory / _SETTINGS_FILE):
        file_options = parse_options(file_texts, locator)
    return ConfigLayers(locator, file_options, parse_options(explicit_texts, locator))


def _read_settings(plugin_directory: Path) -> OptionTexts:
    path = plugin_directory / _SETTINGS_FILE
    return read_shell_options(path) if path.is_file() else {}


def _get_directory(texts: OptionTexts, name: str, invocation_directory: Path) -> Path | None:
    text = texts.get(name, [""])[-1]
    if not text:
        return None
    if not (invocation_directory / text).is_dir():
        raise InputError(f"--{name.replace('_', '-')}: there is no directory '{text}'")
    return invocation_directory / text


def _find_recipe(texts: OptionTexts, plugin_directory: Path | None, invocation_directory: Path) -> Path:
    if named_recipe := _get_directory(texts, "recipe", invocation_directory):
        return named_recipe
    if is_recipe(invocation_directory):
        return invocation_directory
    if plugin_directory is not None and is_recipe(plugin_directory.parent):
        return plugin_directory.parent
    if any(any(texts.get(name, ())) for name in ("decode_dir", "data", "model_dir")):
        return invocation_directory
    logger.info("found no recipe, so this is the example")
    return _copy_example((plugin_directory or invocation_directory) / "example_run")


def _copy_example(destination: Path) -> Path:
    if not destination.is_dir():
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".example") as staging_directory:
            copy = shutil.copytree(find_packaged_plugin() / "example", Path(staging_directory, "example"))
            copy.rename(destination)
    return destination
