"""Stage 0: index a set's corpus, and check that its tables belong together."""

from kaldi_mtd.discovery.evaluation_set import EvaluationSet
from kaldi_mtd.pipeline.corpus_tasks import prepare_corpus
from kaldi_mtd.pipeline.runner import TaskRunner


def run_stage(evaluation_set: EvaluationSet, runner: TaskRunner) -> None:
    prepare_corpus(evaluation_set.inference.corpus, evaluation_set.inference.directory, runner)
