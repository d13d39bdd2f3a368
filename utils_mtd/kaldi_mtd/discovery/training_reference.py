"""Plans the pass over a sample of training data, which gives mu_train."""

import os
from dataclasses import replace
from pathlib import Path

from kaldi_mtd.config.values import NO_TRAINING_DATA
from kaldi_mtd.corpus.kaldi import TableCorpus
from kaldi_mtd.corpus.lhotse import LhotseCorpus
from kaldi_mtd.corpus.manifest import CutHeader
from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.corpora import select_training_sets
from kaldi_mtd.discovery.decode_files import find_transform_directory
from kaldi_mtd.discovery.evaluation_set import InferencePlan
from kaldi_mtd.discovery.features import FeaturePlan
from kaldi_mtd.discovery.ivectors import find_ivector_directory
from kaldi_mtd.discovery.kaldi_model import KaldiPlan, ModelSetup, plan_kaldi_model
from kaldi_mtd.discovery.plan_factory import create_plan
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.discovery.supplied import create_hook_recognizer, create_stored_recognizer, find_manifest_posteriors
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.dependencies import list_script_dependencies
from kaldi_mtd.io.specifiers import split_offset
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer
from kaldi_mtd.recognizers.precomputed import HookRecognizer, ManifestRecognizer
from kaldi_mtd.recognizers.types import AnyRecognizer


def plan_training_reference(
    context: PlanningContext,
    features: FeaturePlan,
    model: ModelSetup | None,
    recognizer: AnyRecognizer | None,
    frame_shift: float,
) -> InferencePlan | None:
    """Return the reference for a set with these `features` and `recognizer`, if there is a usable one."""
    config = context.config
    if config.train_data == NO_TRAINING_DATA:
        return None
    data = _find_training_data(context, features)
    if data is None:
        return _plan_without_data(context, features, frame_shift)
    training_features = replace(features, corpus=context.create_corpus(data), extraction=None)
    kaldi = None
    training_recognizer: AnyRecognizer | None = None
    if config.train_posteriors is not None:
        training_recognizer = create_stored_recognizer(context, config.train_posteriors, data, frame_shift)
    elif isinstance(recognizer, KaldiRecognizer) and model is not None:
        kaldi = _plan_kaldi(context, model, data, frame_shift)
        training_recognizer = kaldi.recognizer if kaldi else None
    elif isinstance(recognizer, HookRecognizer):
        training_recognizer = create_hook_recognizer(context, training_features.corpus.table_directory, frame_shift)
    elif isinstance(recognizer, ManifestRecognizer) and (specifier := find_manifest_posteriors(context, data)):
        training_recognizer = create_stored_recognizer(context, specifier, data, frame_shift)
    elif recognizer is not None:
        context.warnings.append(
            "no degradation of mu_post: there are no posteriors of training data (--train-posteriors)"
        )
    if training_recognizer is None and not training_features.has_features:
        return None
    return create_plan(context, training_features, kaldi, training_recognizer, sample_size=config.train_utts)


def _plan_without_data(context: PlanningContext, features: FeaturePlan, frame_shift: float) -> InferencePlan | None:
    config = context.config
    if config.train_posteriors is None and config.train_data is not None:
        raise InputError(
            f"{config.train_data}: it has no readable features like those of {features.corpus.path}; check --train-data"
        )
    if config.train_posteriors is None:
        context.warnings.append(
            "no degradation: found no training set with readable features like these (--train-data)"
        )
        return None
    recognizer = create_stored_recognizer(context, config.train_posteriors, None, frame_shift)
    directory = context.get_cache_directory("train", recognizer, config.train_utts)
    return InferencePlan(
        directory=directory,
        corpus=TableCorpus(config.train_posteriors, directory / "index"),
        has_features=False,
        feature_shift=None,
        recognizer=recognizer,
        floor=config.floor,
        sample_size=config.train_utts,
    )


def _plan_kaldi(context: PlanningContext, model: ModelSetup, data: Path, frame_shift: float) -> KaldiPlan | None:
    assert context.phone_set is not None  # the set itself has a KaldiRecognizer
    model_directory = context.model_directory
    if model.transform_directory is not None:
        model = replace(model, transform_directory=find_transform_directory(data, [model_directory]))
        if model.transform_directory is None:
            context.warnings.append(f"no degradation of mu_post: {model_directory} has no fMLLR transforms for {data}")
            return None
    ivector_directory = (
        find_ivector_directory(context.recipe, data, model_directory) if model.info.ivector_dim else None
    )
    try:
        return plan_kaldi_model(
            context,
            model,
            context.phone_set,
            data_directory=data,
            name=data.name,
            frame_shift=frame_shift,
            ivector_directory=ivector_directory,
        )
    except InputError:
        context.warnings.append(f"no degradation of mu_post: found no i-vectors of {data}, nor their extractor")
        return None


def _find_training_data(context: PlanningContext, features: FeaturePlan) -> Path | None:
    """Return the largest training set whose features are like the set's, and still on disk."""
    recipe = context.recipe
    named = [recipe.root / context.config.train_data] if context.config.train_data else []
    if isinstance(features.corpus, LhotseCorpus) and features.extraction is None:
        manifests = named or select_training_sets(recipe.manifests)
        return next((path for path in manifests if _is_comparable(recipe, path, features.corpus.path)), None)
    example = features.extraction.template_directory if features.extraction else features.corpus.path
    feature_dim = recipe.read_feature_dim(example)
    if feature_dim is None:
        return None
    for directory in named or select_training_sets(recipe.data_directories):
        if recipe.read_feature_dim(directory) == feature_dim and _has_all_archives(recipe, directory):
            return directory
    return None


def _has_all_archives(recipe: Recipe, data_directory: Path) -> bool:
    scripts = [path for path in (data_directory / "feats.scp", data_directory / "cmvn.scp") if path.is_file()]
    dependencies = (path for script in scripts for path in list_script_dependencies(script, recipe.shell))
    return all(path.exists() for path in dependencies if isinstance(path, Path))


def _is_comparable(recipe: Recipe, training_manifest: Path, manifest: Path) -> bool:
    training_cuts = recipe.preview_cuts(training_manifest)
    cuts = recipe.preview_cuts(manifest)
    if not training_cuts or not cuts:
        return False
    training_cut = training_cuts[0].parts[0]
    return _describe_features(training_cut) == _describe_features(cuts[0].parts[0]) and _is_on_disk(
        recipe, training_cut
    )


def _describe_features(cut: CutHeader) -> tuple[object, ...]:
    return (cut.features.type, cut.features.num_features) if cut.features else (cut.recording is not None,)


def _is_on_disk(recipe: Recipe, cut: CutHeader) -> bool:
    location = None
    if cut.features is not None:
        location = cut.features.storage_path
    elif cut.recording is not None and cut.recording.sources and cut.recording.sources[0].type == "file":
        location = str(cut.recording.sources[0].source)
    return not location or os.path.exists(recipe.root / split_offset(location)[0])
