"""What discovery chose for a set, as text for the terminal."""

from kaldi_mtd.discovery.evaluation_set import EvaluationSet, InferencePlan
from kaldi_mtd.recognizers.kaldi.recognizer import KaldiRecognizer

_LABEL_WIDTH = 11


def format_plan(evaluation_set: EvaluationSet) -> str:
    inference = evaluation_set.inference
    model = inference.aligner.recognizer if inference.aligner else inference.recognizer
    ivectors: object = model.ivector_directory if isinstance(model, KaldiRecognizer) else None
    if inference.ivector_extraction is not None:
        ivectors = f"to be computed with {inference.ivector_extraction.extractor_directory}"
    extraction = inference.feature_extraction
    choices = {
        "data": _describe_corpus(inference),
        "features": f"to be computed like those of {extraction.template_directory}" if extraction else None,
        "posteriors": inference.recognizer.description if inference.recognizer else "none",
        "i-vectors": ivectors,
        "fMLLR": model.transform_directory if isinstance(model, KaldiRecognizer) else None,
        "lang": evaluation_set.lang_directory,
        "aligned on": _describe_corpus(evaluation_set.original_inference),
        "hypotheses": _describe_hypotheses(evaluation_set),
        "training": _describe_corpus(inference.training_reference),
    }
    lines = [f"  {label:<{_LABEL_WIDTH}} {choice}" for label, choice in choices.items() if choice is not None]
    notes = [f"  note: {warning}" for warning in evaluation_set.warnings]
    return "\n".join([evaluation_set.name, *lines, *notes])


def _describe_corpus(plan: InferencePlan | None) -> str | None:
    return plan.corpus.description if plan else None


def _describe_hypotheses(evaluation_set: EvaluationSet) -> str | None:
    decoding = evaluation_set.decoding
    if evaluation_set.config.hyp is None and decoding is not None and decoding.lm_weight is not None:
        return f"LM weight {decoding.lm_weight}, penalty {decoding.insertion_penalty}"
    return evaluation_set.config.hyp
