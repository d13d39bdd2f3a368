"""Recognisers for the posteriors that a user supplies."""

from pathlib import Path

from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.corpora import list_posterior_fields
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.cut_specifiers import parse_cut_specifier
from kaldi_mtd.io.specifiers import split_specifier
from kaldi_mtd.recognizers.precomputed import HookRecognizer, ManifestRecognizer, TableRecognizer


def create_stored_recognizer(
    context: PlanningContext, specifier: str, data: Path | None, frame_shift: float
) -> TableRecognizer | ManifestRecognizer:
    """Return the reader of an rspecifier or a cut specifier, for the corpus at `data`."""
    config = context.config
    shell = context.recipe.shell
    if cuts := parse_cut_specifier(specifier, context=shell):
        manifest = shell.resolve_path(cuts.path)
        return ManifestRecognizer(
            manifest=manifest,
            specifier_prefix=specifier.removesuffix(cuts.path),
            is_corpus_manifest=data is not None and manifest.is_file() and manifest.samefile(data),
            input_type=config.input,
            frame_shift=None,
            floor=config.floor,
            silence_columns=config.silence_columns,
            model_file=_find_model_file(context),
        )
    options, filename = split_specifier(specifier)
    is_script_file = "scp" in options and not filename.endswith("|") and shell.resolve_path(filename).is_file()
    return TableRecognizer(
        specifier=specifier,
        script=shell.resolve_path(filename) if is_script_file else None,
        input_type=config.input,
        frame_shift=frame_shift,
        floor=config.floor,
        silence_columns=config.silence_columns,
        model_file=_find_model_file(context),
    )


def create_hook_recognizer(context: PlanningContext, data_directory: Path, frame_shift: float) -> HookRecognizer:
    config = context.config
    return HookRecognizer(
        hook=context.posterior_hook,
        data_directory=data_directory,
        model_directory=context.model_directory,
        input_type=config.input,
        frame_shift=frame_shift,
        floor=config.floor,
        silence_columns=config.silence_columns,
        model_file=_find_model_file(context),
    )


def find_manifest_posteriors(context: PlanningContext, manifest: Path) -> str | None:
    """Return the specifier of the cuts' one custom matrix over time; None if they have none."""
    match list_posterior_fields(context.recipe, manifest):
        case []:
            return None
        case [field]:
            return f"cuts,{field}:{manifest}"
        case fields:
            raise InputError(
                f"{manifest}: any of {', '.join(fields)} could be the posteriors; "
                f"choose with --posteriors cuts,NAME:{manifest}"
            )


def _find_model_file(context: PlanningContext) -> Path | None:
    model_file = context.model_directory / "final.mdl"
    return model_file if model_file.is_file() else None
