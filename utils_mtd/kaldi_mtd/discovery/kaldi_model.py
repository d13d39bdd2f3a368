"""Plans how to run a Kaldi model on a data directory, as the decode ran it."""

from dataclasses import dataclass
from pathlib import Path

from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.decode_files import find_decode_transforms
from kaldi_mtd.discovery.ivectors import find_extractor
from kaldi_mtd.recognizers.kaldi.ivectors import IvectorExtraction
from kaldi_mtd.recognizers.kaldi.model import ModelInfo, ModelType
from kaldi_mtd.recognizers.kaldi.phones import PhoneSet
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer, uses_speaker_cmvn

# The programs whose effect KaldiRecognizer reproduces.
_KNOWN_FEATURE_PROGRAMS = frozenset(
    {"apply-cmvn", "apply-cmvn-online", "copy-feats", "add-deltas", "splice-feats", "transform-feats"}
)


@dataclass(frozen=True, kw_only=True)
class ModelSetup:
    model_file: Path
    info: ModelInfo
    is_supported: bool  # whether the model and its feature pipeline can be run
    transform_directory: Path | None

    def compute_frame_shift(self, feature_shift: float) -> float:
        return round(feature_shift * self.info.subsampling_factor, 6)


@dataclass(frozen=True)
class KaldiPlan:
    """A recogniser, and what must be computed before it can run."""

    recognizer: KaldiRecognizer
    ivector_extraction: IvectorExtraction | None
    cmvn_directory: Path | None


def find_model_setup(context: PlanningContext, data: Path) -> ModelSetup | None:
    model_file = context.model_directory / "final.mdl"
    if not model_file.is_file():
        return None
    info = context.recipe.read_model_info(model_file)
    is_supported = info.type != ModelType.OTHER and context.log.feature_programs <= _KNOWN_FEATURE_PROGRAMS
    unadapted_model = context.model_directory / "final.alimdl"
    transform_directory = None
    if unadapted_model.is_file() or context.log.uses_speaker_transforms:
        if context.decode_directory is not None:
            transform_directory = find_decode_transforms(context.decode_directory, data, context.log)
        if transform_directory is None and unadapted_model.is_file():
            model_file = unadapted_model
        elif transform_directory is None:
            is_supported = False
    logged_model = context.log.model_file
    if logged_model and logged_model.name != "final.mdl" and logged_model.resolve() != model_file.resolve():
        context.warnings.append(
            f"the decode used {logged_model}, but posteriors and alignments are those of {model_file}"
        )
    return ModelSetup(
        model_file=model_file, info=info, is_supported=is_supported, transform_directory=transform_directory
    )


def plan_kaldi_model(
    context: PlanningContext,
    model: ModelSetup,
    phone_set: PhoneSet,
    *,
    data_directory: Path,
    name: str,
    frame_shift: float,
    ivector_directory: Path | None,
    is_extracted: bool = False,
) -> KaldiPlan:
    """Without `ivector_directory`, a model that needs i-vectors gets new ones. Extracted features have CMVN too."""
    ivector_extraction = None
    if model.info.ivector_dim and ivector_directory is None:
        extractor = context.config.extractor or find_extractor(context.recipe, context.model_directory)
        ivector_directory = context.get_cache_directory(f"ivectors-{name}", data_directory, extractor)
        ivector_extraction = IvectorExtraction(
            data_directory=data_directory, extractor_directory=extractor, directory=ivector_directory
        )
    cmvn_script = None
    cmvn_directory = None
    if uses_speaker_cmvn(context.model_directory, model.info.type):
        if not is_extracted and not (data_directory / "cmvn.scp").is_file():
            cmvn_directory = context.get_cache_directory(f"cmvn-{name}", data_directory)
        cmvn_script = (cmvn_directory or data_directory) / "cmvn.scp"
    recognizer = KaldiRecognizer(
        model_file=model.model_file,
        model=model.info,
        phone_table=phone_set.path,
        silence_columns=phone_set.silence_columns,
        frame_shift=frame_shift,
        network_options=_list_network_options(context, model.info),
        cmvn_script=cmvn_script,
        ivector_directory=ivector_directory if model.info.ivector_dim else None,
        transform_directory=model.transform_directory,
    )
    return KaldiPlan(recognizer, ivector_extraction, cmvn_directory)


def _list_network_options(context: PlanningContext, info: ModelInfo) -> tuple[str, ...]:
    if info.type == ModelType.GMM:
        return ()
    options = [*context.log.network_options, f"--frame-subsampling-factor={info.subsampling_factor}"]
    if info.type == ModelType.NNET3:
        options.append("--use-priors=true")
    return tuple(options)
