"""Assembles an InferencePlan from its planned parts."""

import msgspec

from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.evaluation_set import InferencePlan
from kaldi_mtd.discovery.features import FeaturePlan
from kaldi_mtd.discovery.kaldi_model import KaldiPlan
from kaldi_mtd.recognizers.kaldi.alignment import KaldiAligner
from kaldi_mtd.recognizers.types import AnyRecognizer


def create_plan(
    context: PlanningContext,
    features: FeaturePlan,
    kaldi: KaldiPlan | None,
    recognizer: AnyRecognizer | None,
    *,
    aligner: KaldiAligner | None = None,
    training_reference: InferencePlan | None = None,
    sample_size: int | None = None,
) -> InferencePlan:
    """Return the plan, in a directory that is named after everything that determines its results."""
    plan = InferencePlan(
        directory=context.recipe.root,
        corpus=features.corpus,
        feature_extraction=features.extraction,
        ivector_extraction=kaldi.ivector_extraction if kaldi else None,
        cmvn_directory=kaldi.cmvn_directory if kaldi else None,
        has_features=features.has_features,
        feature_shift=features.frame_shift if features.kaldi_directory else None,
        recognizer=recognizer,
        aligner=aligner,
        floor=context.config.floor,
        sample_size=sample_size,
        training_reference=training_reference,
    )
    return msgspec.structs.replace(plan, directory=context.get_cache_directory(features.corpus.name, plan))
