"""The files that the user named as inputs, which a run must never replace."""

from collections.abc import Iterator
from pathlib import Path

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.io.dependencies import list_source_dependencies
from kaldi_mtd.io.shell import ShellContext


def list_named_inputs(evaluation_set: EvaluationSet, shell: ShellContext) -> Iterator[Path]:
    """Yield resolved paths. --calibration is not among them: naming the model's own file asks for it to be refitted."""
    config = evaluation_set.config
    yield from (path.resolve() for path in (config.lexicon, config.phone_classes) if path is not None)
    for source in (config.ref, config.hyp, config.ref_phones, config.hyp_phones, *config.metadata):
        yield from (path.resolve() for path in list_source_dependencies(source, shell) if isinstance(path, Path))
