"""A request names a set and its options. It is saved with the set's results, so that a later step can repeat it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec

from kaldi_mtd.config.analysis import OPTIONS, RUN_OPTION_NAMES, AnalysisConfig
from kaldi_mtd.config.layers import ConfigLayers, OptionValues
from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.discovery.targets import Target, find_targets, list_new_audio_directories
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import convert_record, encode_record, read_record
from kaldi_mtd.results.set_result import find_results_directory

SAVED_REQUEST_NAME = "config.json"


@dataclass(frozen=True)
class SetRequest:
    target: Target
    layers: ConfigLayers
    includes_sweep: bool = True  # whether --noises also adds the noisy copies to the run

    def resolve_config(self) -> AnalysisConfig:
        return self.layers.resolve_config(self.target.decode_directory)


class SavedRequest(msgspec.Struct, frozen=True, kw_only=True):
    target: Target
    file_options: dict[str, object]
    explicit_options: dict[str, object]
    available_inputs: list[str]  # see list_available_inputs

    @classmethod
    def load(cls, results_directory: Path, recipe_root: Path) -> Self | None:
        try:
            return read_record(results_directory / SAVED_REQUEST_NAME, cls, recipe_root)
        except InputError:
            return None

    def restore_request(self, layers: ConfigLayers, overrides: OptionValues) -> SetRequest:
        """Return the saved request in the run that `layers` describe, with `overrides` as further explicit options."""
        root = layers.locator.recipe_root
        run_options = {name: value for name, value in layers.explicit_options.items() if name in RUN_OPTION_NAMES}
        restored_layers = replace(
            layers,
            file_options=_decode_options(self.file_options, root),
            explicit_options={**_decode_options(self.explicit_options, root), **run_options, **overrides},
        )
        return SetRequest(self.target, restored_layers)


def encode_request(request: SetRequest, evaluation_set: EvaluationSet) -> str:
    layers = request.layers.remove_options(RUN_OPTION_NAMES)
    saved = SavedRequest(
        target=request.target,
        file_options=dict(layers.file_options),
        explicit_options=dict(layers.explicit_options),
        available_inputs=sorted(list_available_inputs(evaluation_set)),
    )
    return encode_record(saved, layers.locator.recipe_root)


def list_available_inputs(evaluation_set: EvaluationSet) -> set[str]:
    """Return the kinds of input that the set has. Recipes are often cleaned of their lattices and features."""
    recognizer = evaluation_set.inference.recognizer
    is_available = {
        "features": evaluation_set.inference.has_features,
        "lattices": evaluation_set.decoding is not None and bool(evaluation_set.decoding.lattice_files),
        "transcripts": evaluation_set.scoring is not None,
        "training reference": evaluation_set.inference.training_reference is not None,
        type(recognizer).__name__: recognizer is not None,
    }
    return {name for name, available in is_available.items() if available}


def find_requests(recipe: Recipe, layers: ConfigLayers) -> list[SetRequest]:
    """Return the sets that run.sh's options select."""
    return [SetRequest(target, layers) for target in find_targets(recipe, layers)]


def find_step_requests(recipe: Recipe, layers: ConfigLayers, directory: Path) -> list[SetRequest]:
    """Return the sets in a decode or results directory with their saved options, which explicit ones override."""
    results_directory = find_results_directory(directory)
    if saved := SavedRequest.load(results_directory, recipe.root):
        saved_directory = saved.target.get_output_directory(saved.restore_request(layers, {}).resolve_config())
        if saved_directory.resolve() == results_directory.resolve():  # otherwise it was copied from another set
            return [saved.restore_request(layers, layers.explicit_options)]
    decode_directory = directory.parent if directory == find_results_directory(directory.parent) else directory
    layers = replace(layers, explicit_options={**layers.explicit_options, "decode_dir": (decode_directory,)})
    requests = []
    for request in find_requests(recipe, layers):
        saved = SavedRequest.load(request.target.get_output_directory(request.resolve_config()), recipe.root)
        is_own = saved is not None and saved.target.directory.resolve() == request.target.directory.resolve()
        requests.append(saved.restore_request(layers, layers.explicit_options) if saved and is_own else request)
    return requests


def claim_directory(request: SetRequest) -> SetRequest:
    """Give audio that was never decoded a results directory that no other corpus of the same name has taken."""
    config = request.resolve_config()
    if request.target.decode_directory is not None or config.data is None:
        return request
    root = request.layers.locator.recipe_root
    unclaimed = []
    for directory in list_new_audio_directories(config):
        target = msgspec.structs.replace(request.target, directory=directory)
        saved = SavedRequest.load(target.get_output_directory(config), root)
        owner = saved.restore_request(request.layers, {}).resolve_config().data if saved else None
        if owner is None:
            unclaimed.append(target)
        elif owner.resolve() == config.data.resolve():
            return replace(request, target=target)
    if not unclaimed:
        raise InputError(f"{directory} holds the results of other audio; remove it, or rename {config.data}")
    return replace(request, target=unclaimed[0])


def _decode_options(stored: dict[str, object], recipe_root: Path) -> OptionValues:
    known = {name: value for name, value in stored.items() if name in OPTIONS}
    config = convert_record(known, AnalysisConfig, recipe_root)
    return {name: getattr(config, name) for name in known}
