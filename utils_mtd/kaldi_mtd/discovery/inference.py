"""Plans the pass over a set: where its posteriors come from, and how its transcripts are aligned."""

from enum import StrEnum
from pathlib import Path

from kaldi_mtd.corpus.lhotse import LhotseCorpus
from kaldi_mtd.discovery.candidates import NotFoundError
from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.decode_files import list_lattice_files
from kaldi_mtd.discovery.evaluation_set import InferencePlan
from kaldi_mtd.discovery.features import FeaturePlan, plan_features
from kaldi_mtd.discovery.frame_shifts import estimate_posterior_shift
from kaldi_mtd.discovery.ivectors import find_ivector_directory
from kaldi_mtd.discovery.kaldi_model import KaldiPlan, ModelSetup, find_model_setup, plan_kaldi_model
from kaldi_mtd.discovery.plan_factory import create_plan
from kaldi_mtd.discovery.supplied import create_hook_recognizer, create_stored_recognizer, find_manifest_posteriors
from kaldi_mtd.discovery.training_reference import plan_training_reference
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.specifiers import is_specifier
from kaldi_mtd.recognizers.kaldi.alignment import KaldiAligner
from kaldi_mtd.recognizers.kaldi.lattices import LatticeRecognizer
from kaldi_mtd.recognizers.kaldi.model import ModelType
from kaldi_mtd.recognizers.types import AnyRecognizer


class PosteriorKeyword(StrEnum):
    """The values of --posteriors that are not specifiers."""

    HOOK = "hook"
    LATTICE = "lattice"
    NONE = "none"


def plan_inference(context: PlanningContext, data: Path) -> InferencePlan:
    model = find_model_setup(context, data)
    features = plan_features(context, data, model.info.feature_dim if model else None)
    can_align = _can_align(context, features)
    kaldi = _plan_kaldi(context, features, model) if context.config.posteriors is None or can_align else None
    frame_shift = _find_posterior_shift(context, features, model)
    recognizer = _choose_recognizer(context, features, model, kaldi, frame_shift)
    if recognizer is None and not features.has_features:
        raise NotFoundError(f"{data} has no readable features, and there are no posteriors either")
    aligner = None
    if kaldi is not None and can_align and context.lang_directory is not None:
        aligner = KaldiAligner(kaldi.recognizer, context.lang_directory)
    reference = plan_training_reference(context, features, model, recognizer, frame_shift)
    return create_plan(context, features, kaldi, recognizer, aligner=aligner, training_reference=reference)


def _can_align(context: PlanningContext, features: FeaturePlan) -> bool:
    has_text = isinstance(features.corpus, LhotseCorpus) or (features.corpus.path / "text").is_file()
    has_tree = (context.model_directory / "tree").is_file()
    return has_text and has_tree and context.lang_directory is not None and context.config.ref_phones is None


def _plan_kaldi(context: PlanningContext, features: FeaturePlan, model: ModelSetup | None) -> KaldiPlan | None:
    """Return None if the Kaldi model cannot be run on these features."""
    data_directory = features.kaldi_directory
    if model is None or not model.is_supported or not context.recipe.has_kaldi:
        return None
    if data_directory is None or context.phone_set is None:
        return None
    ivector_directory = context.config.ivectors
    if model.info.ivector_dim and ivector_directory is None and features.extraction is None:
        ivector_directory = find_ivector_directory(context.recipe, data_directory, context.model_directory, context.log)
    frame_shift = model.compute_frame_shift(features.frame_shift)
    if context.config.posteriors is None:
        frame_shift = context.config.frame_shift or frame_shift
    return plan_kaldi_model(
        context,
        model,
        context.phone_set,
        data_directory=data_directory,
        name=features.corpus.name,
        frame_shift=frame_shift,
        ivector_directory=ivector_directory,
        is_extracted=features.extraction is not None,
    )


def _find_posterior_shift(context: PlanningContext, features: FeaturePlan, model: ModelSetup | None) -> float:
    config = context.config
    shift = config.frame_shift
    if shift is None and config.posteriors is not None and is_specifier(config.posteriors):
        shift = estimate_posterior_shift(context.recipe, config.posteriors, features.corpus.path, features.frame_shift)
    if shift is None:
        shift = model.compute_frame_shift(features.frame_shift) if model else features.frame_shift
    return round(shift, 6)


def _choose_recognizer(
    context: PlanningContext,
    features: FeaturePlan,
    model: ModelSetup | None,
    kaldi: KaldiPlan | None,
    frame_shift: float,
) -> AnyRecognizer | None:
    requested = context.config.posteriors
    if requested == PosteriorKeyword.NONE:
        return None
    if requested == PosteriorKeyword.HOOK:
        return create_hook_recognizer(context, features.kaldi_directory or features.corpus.table_directory, frame_shift)
    if requested is not None and requested != PosteriorKeyword.LATTICE:
        return create_stored_recognizer(context, requested, features.corpus.path, frame_shift)
    if model is not None and not context.recipe.has_kaldi:
        raise InputError(
            f"{model.model_file} needs Kaldi's binaries, which are not on the PATH; add them in path.sh, "
            "or measure features alone with --posteriors none"
        )
    if requested is None:
        return _choose_default_recognizer(context, features, model, kaldi, frame_shift)
    recognizer = _create_lattice_recognizer(context, features, model, frame_shift)
    if recognizer is None:
        raise InputError("--posteriors lattice needs lat.1.gz, and final.mdl and phones.txt in the model directory")
    return recognizer


def _choose_default_recognizer(
    context: PlanningContext,
    features: FeaturePlan,
    model: ModelSetup | None,
    kaldi: KaldiPlan | None,
    frame_shift: float,
) -> AnyRecognizer | None:
    if kaldi is not None:
        if kaldi.recognizer.model.type == ModelType.CHAIN and not kaldi.recognizer.model.xent_descriptor:
            context.warnings.append(
                "the chain model has no xent output, so the posteriors are the softmax of its output"
            )
        return kaldi.recognizer
    if lattice_recognizer := _create_lattice_recognizer(context, features, model, frame_shift):
        context.warnings.append("the model cannot be run on this set, so the posteriors come from the lattices")
        return lattice_recognizer
    if isinstance(features.corpus, LhotseCorpus) and (
        specifier := find_manifest_posteriors(context, features.corpus.path)
    ):
        return create_stored_recognizer(context, specifier, features.corpus.path, frame_shift)
    context.warnings.append("no mu_post: there is no Kaldi model to run; supply posteriors with --posteriors")
    return None


def _create_lattice_recognizer(
    context: PlanningContext, features: FeaturePlan, model: ModelSetup | None, frame_shift: float
) -> LatticeRecognizer | None:
    lattice_files = list_lattice_files(context.decode_directory)
    if model is None or context.phone_set is None or not lattice_files:
        return None
    return LatticeRecognizer(
        model_file=model.model_file,
        phone_table=context.phone_set.path,
        silence_columns=context.phone_set.silence_columns,
        frame_shift=frame_shift,
        lattice_files=tuple(lattice_files),
        acoustic_scale=context.log.acoustic_scale,
        data_directory=features.corpus.table_directory,
    )
