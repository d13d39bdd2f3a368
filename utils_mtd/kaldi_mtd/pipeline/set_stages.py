"""The stages that need nothing but one set. Stages 7 and 8 also read other sets."""

from functools import partial

from kaldi_mtd.pipeline.set_runner import StageFunction
from kaldi_mtd.pipeline.stages import augmentation, correlation, decoding, diagnosis, errors, inputs, measures
from kaldi_mtd.results.stages import Stage


def create_stage_functions(*, aligns: bool) -> dict[Stage, StageFunction]:
    """With `aligns`, stage 3 also aligns the transcripts for stage 4."""
    return {
        Stage.CHECK_INPUTS: inputs.run_stage,
        Stage.AUGMENT: augmentation.run_stage,
        Stage.DECODE_AUGMENTED: decoding.run_stage,
        Stage.MEASURE: partial(measures.run_stage, aligns=aligns),
        Stage.COUNT_ERRORS: errors.run_stage,
        Stage.CORRELATE: correlation.run_stage,
        Stage.DIAGNOSE: diagnosis.run_stage,
    }
