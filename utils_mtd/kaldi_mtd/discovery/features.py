"""Plans a set's features: those that it has, or those to compute from its audio."""

from dataclasses import dataclass
from pathlib import Path

from kaldi_mtd.config.values import NO_TRAINING_DATA
from kaldi_mtd.corpus.kaldi import KaldiCorpus
from kaldi_mtd.corpus.lhotse import LhotseCorpus
from kaldi_mtd.discovery.candidates import require_single_match
from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.corpora import select_training_sets
from kaldi_mtd.discovery.frame_shifts import find_feature_shift
from kaldi_mtd.discovery.recipe import is_manifest
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.mtd.distance import DEFAULT_FRAME_SHIFT
from kaldi_mtd.recognizers.kaldi.features import FeatureExtraction


@dataclass(frozen=True, kw_only=True)
class FeaturePlan:
    corpus: KaldiCorpus | LhotseCorpus
    has_features: bool
    frame_shift: float
    extraction: FeatureExtraction | None = None

    @property
    def kaldi_directory(self) -> Path | None:
        """The data directory whose feats.scp a Kaldi model can read, once any extraction has run."""
        if self.extraction is not None:
            return self.extraction.output_corpus.path
        return self.corpus.path if self.has_features and isinstance(self.corpus, KaldiCorpus) else None


def plan_features(context: PlanningContext, data: Path, model_dim: int | None) -> FeaturePlan:
    """`model_dim` is the feature dimension that the Kaldi model takes, if there is one."""
    stored_dim = None if is_manifest(data) else context.recipe.read_feature_dim(data)
    if model_dim is not None and stored_dim != model_dim:
        if context.decode_directory is None:
            return _plan_extraction(context, data, model_dim)
        if stored_dim is not None:
            raise InputError(
                f"{data}: its features have {stored_dim} columns, and {context.model_directory}/final.mdl takes "
                f"{model_dim}; name the right data directory with --data"
            )
    corpus = context.create_corpus(data)
    if is_manifest(data):
        cuts = context.recipe.preview_cuts(data)
        has_features = not cuts or any(part.features or part.recording for part in cuts[0].parts)
        return FeaturePlan(corpus=corpus, has_features=has_features, frame_shift=DEFAULT_FRAME_SHIFT)
    if stored_dim is None and (data / "feats.scp").is_file():
        context.warnings.append(f"no mu_feats: the features that {data}/feats.scp points to cannot be read")
    frame_shift = find_feature_shift(context.recipe, data)
    return FeaturePlan(corpus=corpus, has_features=stored_dim is not None, frame_shift=frame_shift)


def _plan_extraction(context: PlanningContext, data: Path, model_dim: int) -> FeaturePlan:
    if not is_manifest(data) and not (data / "wav.scp").is_file():
        raise InputError(f"{data}: it has no wav.scp, and no features with the model's {model_dim} columns")
    corpus = context.create_corpus(data, exports_audio=True)
    template = _find_feature_template(context, model_dim)
    extraction = FeatureExtraction(
        source_directory=corpus.table_directory,
        template_directory=template,
        directory=context.get_cache_directory(f"features-{corpus.name}", data, template),
    )
    frame_shift = find_feature_shift(context.recipe, template)
    return FeaturePlan(corpus=corpus, has_features=True, frame_shift=frame_shift, extraction=extraction)


def _find_feature_template(context: PlanningContext, model_dim: int) -> Path:
    recipe = context.recipe
    if context.config.train_data not in (None, NO_TRAINING_DATA):
        template = recipe.root / str(context.config.train_data)
        if recipe.read_feature_dim(template) != model_dim:
            raise InputError(
                f"{template}: it has no readable features of the model's {model_dim} columns; check --train-data"
            )
        return template
    candidates = [path for path in recipe.data_directories if recipe.read_feature_dim(path) == model_dim]
    candidates = select_training_sets(candidates) or candidates
    return require_single_match(candidates[:1], "data directory with the model's features", "--train-data")
