"""Which sets a run covers, and where each one's results go."""

import os
import zlib
from pathlib import Path

import msgspec

from kaldi_mtd.config.analysis import AnalysisConfig
from kaldi_mtd.config.layers import ConfigLayers
from kaldi_mtd.corpus.lhotse import get_corpus_name
from kaldi_mtd.discovery.recipe import Recipe, select_recogs_names
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.files import encode_text
from kaldi_mtd.io.records import format_path

RESULTS_DIRECTORY_NAME = "scoring_mtd"
_MAX_MODEL_DISTANCE = 3  # directories between a decode and its model


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """A set before it is planned. Its name is `directory`, and its results go to `directory`/scoring_mtd."""

    directory: Path
    model_directory: Path
    decode_directory: Path | None = None  # None for audio that was never decoded
    recogs_file: Path | None = None

    def get_output_directory(self, config: AnalysisConfig) -> Path:
        return get_output_path(self.directory / RESULTS_DIRECTORY_NAME, config)

    def get_model_output_directory(self, config: AnalysisConfig) -> Path:
        return get_output_path(self.model_directory / "mtd", config)


def get_output_path(path: Path, config: AnalysisConfig) -> Path:
    """Return where to write what belongs at `path`: there, or at the same relative path under --out-dir."""
    if config.out_dir is None:
        return path
    is_recipe_inside = config.recipe is not None and config.recipe.is_relative_to(config.out_dir)
    if path.is_relative_to(config.out_dir) and (not is_recipe_inside or config.recipe == config.out_dir):
        return path
    return config.out_dir / format_path(path, config.recipe).removeprefix("/")


def find_targets(recipe: Recipe, layers: ConfigLayers) -> list[Target]:
    config = layers.resolve_config()
    if config.model_dir and config.data and not config.decode_dir:
        return [Target(directory=list_new_audio_directories(config)[0], model_directory=config.model_dir)]
    target_by_real_path: dict[Path, Target] = {}
    for decode_directory in config.decode_dir or recipe.decode_directories:
        model_directory = _find_model_directory(decode_directory)
        if config.model_dir and not config.decode_dir and not model_directory.samefile(config.model_dir):
            continue
        decode_config = layers.resolve_config(decode_directory)
        for target in _list_decode_targets(decode_directory, decode_config.model_dir or model_directory, decode_config):
            target_by_real_path.setdefault(target.directory.resolve(), target)
    if not target_by_real_path:
        raise InputError(f"found no decode directory under {recipe.root}; give --decode-dir, or --model-dir and --data")
    return list(target_by_real_path.values())


def list_new_audio_directories(config: AnalysisConfig) -> list[Path]:
    """Return the directories for audio that was never decoded, in order of preference.

    The later ones serve when another corpus of the same name, such as data/mon/new for data/tue/new, has the first.
    """
    assert config.model_dir is not None
    assert config.data is not None
    name = get_corpus_name(config.data)
    checksum = zlib.crc32(encode_text(format_path(config.data.resolve(), config.recipe)))
    names = (name, f"{config.data.parent.name}_{name}", f"{name}-{checksum:08x}")
    return [config.model_dir / f"mtd_{name}" for name in names]


def _find_model_directory(decode_directory: Path) -> Path:
    for directory in (decode_directory, *decode_directory.parents[:_MAX_MODEL_DISTANCE]):
        if (directory / "final.mdl").is_file():
            return directory
    # icefall may decode into exp/ itself.
    return decode_directory if decode_directory.name.startswith("exp") else decode_directory.parent


def _list_decode_targets(decode_directory: Path, model_directory: Path, config: AnalysisConfig) -> list[Target]:
    """A directory with several of icefall's result files holds a set for each."""
    target = Target(directory=decode_directory, model_directory=model_directory, decode_directory=decode_directory)
    recogs_names = [] if config.hyp else select_recogs_names(os.listdir(decode_directory))
    targets = []
    for name in recogs_names:
        set_name = name.removeprefix("recogs-").removesuffix(".txt")
        directory = decode_directory / f"mtd_{set_name}" if len(recogs_names) > 1 else decode_directory
        targets.append(msgspec.structs.replace(target, directory=directory, recogs_file=decode_directory / name))
    return targets or [target]
