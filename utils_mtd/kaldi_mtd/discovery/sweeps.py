"""Plans a set's sweep: the set and its noisy copies, as one more decode directory of its model."""

from pathlib import Path

import msgspec

from kaldi_mtd.corpus.kaldi import KaldiCorpus
from kaldi_mtd.discovery.evaluation_set import EvaluationSet, InferencePlan
from kaldi_mtd.discovery.ivectors import find_extractor
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.recognizers.kaldi.features import FeatureExtraction
from kaldi_mtd.recognizers.kaldi.ivectors import IvectorExtraction
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer


class Sweep(msgspec.Struct, frozen=True, kw_only=True):
    directory: Path
    features: FeatureExtraction
    ivectors: IvectorExtraction | None
    recognizer: KaldiRecognizer

    @property
    def data_directory(self) -> Path:
        return self.features.output_corpus.path

    def create_inference_plan(self, floor: float) -> InferencePlan:
        """Return the plan whose shards the decoder reads."""
        return InferencePlan(
            directory=self.directory / "pass",
            corpus=KaldiCorpus(self.data_directory),
            has_features=True,
            feature_shift=None,
            recognizer=self.recognizer,
            floor=floor,
        )


def get_sweep_directory(evaluation_set: EvaluationSet) -> Path | None:
    """Return None if the set has no --noises, or is itself a sweep."""
    model_output_directory = evaluation_set.model_output_directory
    decoding = evaluation_set.decoding
    if not evaluation_set.config.noises or (decoding and decoding.directory.parent.samefile(model_output_directory)):
        return None
    return model_output_directory / f"decode_{_get_short_name(evaluation_set)}_sweep"


def _get_short_name(evaluation_set: EvaluationSet) -> str:
    """Return "test" for decode_test. Sets of one model get different names, so that they never share a sweep."""
    model_directory = evaluation_set.model_directory
    directory = (evaluation_set.config.recipe or Path()) / evaluation_set.name
    is_inside_model = model_directory in directory.parents
    full_name = "_".join(directory.relative_to(model_directory).parts) if is_inside_model else directory.name
    short_name = full_name.removeprefix("mtd_").removeprefix("decode_")
    namesake = model_directory / f"decode_{short_name}"
    is_taken = namesake.exists() and namesake.resolve() != directory.resolve()
    return f"mtd_{short_name}" if is_taken else short_name


def plan_sweep(evaluation_set: EvaluationSet, shell: ShellContext) -> Sweep | None:
    """Return None if the set gets no sweep, which takes audio and a Kaldi model that can be run."""
    directory = get_sweep_directory(evaluation_set)
    inference = evaluation_set.inference
    recognizer = inference.recognizer
    if directory is None or not isinstance(recognizer, KaldiRecognizer):
        return None
    if not (evaluation_set.data_directory / "wav.scp").is_file():
        return None
    data_directory = directory / "data"
    extraction = inference.feature_extraction
    template = extraction.template_directory if extraction else evaluation_set.data_directory
    ivectors = None
    if recognizer.ivector_directory is not None:
        extractor = evaluation_set.config.extractor
        if extractor is None:
            extractor = find_extractor(Recipe(shell.resolve_path(""), shell), evaluation_set.model_directory)
        ivectors = IvectorExtraction(
            data_directory=data_directory, extractor_directory=extractor, directory=directory / "ivectors"
        )
    recognizer = msgspec.structs.replace(
        recognizer,
        # The copies have no fMLLR transforms, so they take the unadapted model.
        model_file=recognizer.model_file.with_suffix(".alimdl")
        if recognizer.transform_directory
        else recognizer.model_file,
        transform_directory=None,
        cmvn_script=data_directory / "cmvn.scp" if recognizer.cmvn_script else None,
        ivector_directory=ivectors.directory if ivectors else None,
    )
    features = FeatureExtraction(source_directory=data_directory, template_directory=template, directory=directory)
    return Sweep(directory=directory, features=features, ivectors=ivectors, recognizer=recognizer)
