"""From a target and its options to an EvaluationSet."""

from dataclasses import replace
from pathlib import Path

from kaldi_mtd.config.analysis import AnalysisConfig
from kaldi_mtd.corpus.kaldi import KaldiCorpus
from kaldi_mtd.corpus.lhotse import LhotseCorpus
from kaldi_mtd.discovery.candidates import NotFoundError
from kaldi_mtd.discovery.context import PlanningContext
from kaldi_mtd.discovery.corpora import find_data_directory, find_manifest, find_original_data, select_training_sets
from kaldi_mtd.discovery.decode_files import list_lattice_files, read_first_key
from kaldi_mtd.discovery.evaluation_set import DecodingSetup, EvaluationSet, InferencePlan, ScoringSource
from kaldi_mtd.discovery.graphs import (
    find_graph_directory,
    find_lang_directory,
    find_lexicon,
    find_phone_table,
    has_same_phones,
)
from kaldi_mtd.discovery.inference import plan_inference
from kaldi_mtd.discovery.recipe import Recipe, is_manifest
from kaldi_mtd.discovery.targets import Target
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.records import format_path, shorten_paths
from kaldi_mtd.io.text import read_map, require_overlap
from kaldi_mtd.recognizers.kaldi.phones import PhoneSet
from kaldi_mtd.scoring.layouts import BestScore, find_best_score, find_reference_file
from kaldi_mtd.scoring.token_type import TokenType
from kaldi_mtd.scoring.transcripts import contains_references, read_transcripts


def plan_set(recipe: Recipe, target: Target, config: AnalysisConfig) -> EvaluationSet:
    if target.recogs_file is not None and config.hyp is None:
        config = replace(config, hyp=format_path(target.recogs_file, recipe.root))
    # With --hyp, the decode's own scoring and graph do not describe the hypotheses.
    scored_decode = target.decode_directory if config.hyp is None else None
    best_score = find_best_score(scored_decode, config.unit) if scored_decode else None
    data = _find_data(recipe, target, config, best_score)
    graph_directory = config.graph
    if graph_directory is None and scored_decode is not None:
        graph_directory = find_graph_directory(recipe, scored_decode, target.model_directory)

    context = _create_context(recipe, target, config, graph_directory)
    inference = plan_inference(context, data)
    decoding = _plan_decoding(context, graph_directory, best_score)
    token_type = _find_token_type(context, graph_directory, best_score)
    scoring = None
    if _can_score(context, data, decoding, best_score):
        scoring = _create_scoring_source(context, inference, graph_directory, token_type)
    return EvaluationSet(
        name=format_path(target.directory, recipe.root),
        output_directory=target.get_output_directory(config),
        model_directory=target.model_directory,
        model_output_directory=context.model_output_directory,
        config=config,
        inference=inference,
        original_inference=_plan_original_inference(context, inference) if scoring else None,
        decoding=decoding,
        lang_directory=context.lang_directory,
        token_type=token_type,
        scoring=scoring,
        warnings=tuple(shorten_paths(warning, recipe.root) for warning in context.warnings),
    )


def _find_data(recipe: Recipe, target: Target, config: AnalysisConfig, best_score: BestScore | None) -> Path:
    """Return the set's data directory or cut manifest, verified by its keys."""
    keys = _read_decoded_keys(recipe, target, config)
    if config.data is not None:
        if not is_manifest(config.data):
            data_ids = recipe.read_utterance_ids(config.data)
            if not data_ids:
                raise InputError(f"{config.data}: neither a Kaldi data directory nor a cut manifest; check --data")
            if keys:
                require_overlap(keys, config.hyp or target.directory, data_ids, config.data)
        return config.data
    decode_directory = target.decode_directory or target.directory
    if not keys and best_score and (reference_file := find_reference_file(decode_directory, best_score.token_type)):
        keys = set(read_map(reference_file))
    if not keys:
        raise NotFoundError("found no lattices, scoring or recogs file in it; name hypotheses with --hyp")
    model_file = target.model_directory / "final.mdl"
    feature_dim = recipe.read_model_info(model_file).feature_dim if model_file.is_file() else None
    try:
        decode_name = f"{decode_directory.name}-{config.hyp or ''}"
        return find_data_directory(recipe, decode_directory, keys, feature_dim, decode_name)
    except NotFoundError:
        if config.hyp is None:
            raise
        return find_manifest(recipe, keys, config.hyp)


def _read_decoded_keys(recipe: Recipe, target: Target, config: AnalysisConfig) -> set[str]:
    """Return the keys of the hypotheses or, from lattices, the first key of each file."""
    if config.hyp is not None:
        return set(read_transcripts(config.hyp, context=recipe.shell))
    return {key for path in list_lattice_files(target.decode_directory) if (key := read_first_key(path))}


def _create_context(
    recipe: Recipe, target: Target, config: AnalysisConfig, graph_directory: Path | None
) -> PlanningContext:
    phone_table = find_phone_table(target.model_directory, graph_directory)
    lang_directory = config.lang or find_lang_directory(recipe, graph_directory, phone_table)
    if lang_directory is not None and not has_same_phones(lang_directory, phone_table):
        raise InputError(f"{lang_directory}/phones.txt differs from {phone_table}; name the model's own with --lang")
    phone_table = phone_table or find_phone_table(lang_directory)
    lang_directories = [directory for directory in (lang_directory, graph_directory) if directory is not None]
    return PlanningContext(
        recipe=recipe,
        config=config,
        model_directory=target.model_directory,
        model_output_directory=target.get_model_output_directory(config),
        decode_directory=target.decode_directory,
        lang_directory=lang_directory,
        phone_set=PhoneSet(phone_table, lang_directories) if phone_table else None,
    )


def _plan_decoding(
    context: PlanningContext, graph_directory: Path | None, best_score: BestScore | None
) -> DecodingSetup | None:
    if context.decode_directory is None:
        return None
    lattice_files = list_lattice_files(context.decode_directory)
    lm_weight = best_score.lm_weight if best_score else f"{1 / context.log.acoustic_scale:.3g}"
    return DecodingSetup(
        directory=context.decode_directory,
        graph_directory=graph_directory,
        lattice_files=tuple(lattice_files) if context.recipe.has_kaldi else (),
        lm_weight=lm_weight if lattice_files else None,
        insertion_penalty=(best_score.insertion_penalty if best_score else None) or "0.0",
        search_options=context.log.search_options,
    )


def _find_token_type(context: PlanningContext, graph_directory: Path | None, best_score: BestScore | None) -> TokenType:
    if graph_directory and context.phone_set and context.phone_set.is_phone_loop(graph_directory / "words.txt"):
        return TokenType.PHONE
    return best_score.token_type if best_score else context.config.unit or TokenType.WORD


def _can_score(
    context: PlanningContext, data: Path, decoding: DecodingSetup | None, best_score: BestScore | None
) -> bool:
    """Return whether there are both transcripts and hypotheses, and record in the warnings what is missing."""
    config = context.config
    if best_score is not None:
        return True
    has_references = config.ref is not None or _has_transcripts(context.recipe, data)
    if config.hyp is not None and (has_references or contains_references(config.hyp, context=context.recipe.shell)):
        return True
    if has_references and decoding is not None and decoding.lattice_files and decoding.graph_directory:
        context.warnings.append(
            f"the decode was never scored, so its errors are counted at LM weight {decoding.lm_weight}"
        )
        return True
    missing = "hypotheses" if has_references else "transcripts"
    context.warnings.append(f"no {missing}, so no error counts, correlations or trees (stages 4 to 6)")
    return False


def _has_transcripts(recipe: Recipe, data: Path) -> bool:
    if not is_manifest(data):
        return (data / "text").is_file()
    parts = [part for cut in recipe.preview_cuts(data) for part in cut.parts]
    return any(supervision.text is not None for part in parts for supervision in part.supervisions)


def _create_scoring_source(
    context: PlanningContext, inference: InferencePlan, graph_directory: Path | None, token_type: TokenType
) -> ScoringSource:
    config = context.config
    has_model = (context.model_directory / "final.mdl").is_file()
    return ScoringSource(
        token_type=token_type,
        decode_directory=context.decode_directory,
        graph_directory=graph_directory,
        lang_directory=context.lang_directory,
        phone_table=context.phone_set.path if context.phone_set and has_model else None,
        reference=config.ref,
        hypothesis=config.hyp,
        reference_phones=config.ref_phones,
        hypothesis_phones=config.hyp_phones,
        lexicon=config.lexicon or find_lexicon(context.recipe, context.lang_directory),
        training_text=_find_training_text(context.recipe, inference.training_reference),
        ignored_words=config.ignore,
    )


def _find_training_text(recipe: Recipe, reference: InferencePlan | None) -> Path | None:
    """An old recipe may keep the training transcripts although their features are gone."""
    directories = select_training_sets(recipe.data_directories)
    if reference is not None:
        if isinstance(reference.corpus, LhotseCorpus):  # its index is yet to be written
            return reference.corpus.table_directory / "text"
        directories.insert(0, reference.corpus.table_directory)
    return next((directory / "text" for directory in directories if (directory / "text").is_file()), None)


def _plan_original_inference(context: PlanningContext, inference: InferencePlan) -> InferencePlan | None:
    """A forced alignment fails in heavy noise, so copies take the alignment of their originals where those exist."""
    corpus = inference.corpus
    aligns_with_recognizer = inference.aligner is not None and inference.aligner.recognizer == inference.recognizer
    if not aligns_with_recognizer or inference.feature_extraction or context.config.ivectors:
        return None
    original_data = find_original_data(context.recipe, corpus.path) if isinstance(corpus, KaldiCorpus) else None
    return plan_inference(replace(context, warnings=[]), original_data) if original_data else None
