"""The tasks of stage 7, on result directories that are written directly."""

import json
import subprocess
import sys

import msgspec
import pytest

from kaldi_mtd.io.records import write_record
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.io.tables import read_result_table, write_table
from kaldi_mtd.measures.protocol import MeasureSource
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.executors import LocalExecutor
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.pipeline.stages.calibration import CalibrationStatus, SetTables, update_calibration
from kaldi_mtd.pipeline.stages.prediction import create_prediction_task
from kaldi_mtd.prediction.records import read_prediction_report
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.summaries import DESCRIPTION_NAME, ErrorSummary, ErrorTotals, MeasureSummary, SetDescription
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.token_type import TokenType
from synthetic_corpus import make_training_corpus


class Recipe:
    """A directory with the outputs of stages 3 to 5 for subsets of the synthetic corpus."""

    def __init__(self, root):
        self.root = root
        self.calibration_path = root / "mtd/calibration.json"
        shell = ShellContext(root)
        self.runner = TaskRunner(TaskCache(shell), LocalExecutor(shell, 1))

    def write_set(self, name, *, step=6, is_scored=True, floor="0.001", has_lattice_posteriors=False):
        """Write every `step`-th utterance as the set `name`."""
        corpus = make_training_corpus()
        directory = self.root / name / "scoring_mtd"
        settings = corpus.measures["settings_post"][0].replace("floor=0.001", f"floor={floor}")
        write_table(corpus.measures[::step].assign(settings_post=settings), directory / "measures.tsv")
        MeasureSummary(utterance_count=0, metrics={}, settings={MeasureSource.POSTERIORS: settings}).write(directory)
        utterances = corpus.errors[::step].rename(columns={"errors": "word_errors", "length": "words"})
        if is_scored:
            ErrorSummary(words=ErrorTotals("WER", ErrorCounts())).write(directory)
        else:
            utterances = utterances.assign(word_errors=None, words=None)
        write_table(utterances, directory / "per_utt.tsv")
        description = SetDescription(
            name=name,
            recipe_root="../..",
            data_directory="data",
            model_directory=".",
            model_output_directory="mtd",
            token_type=TokenType.WORD,
            is_scored=is_scored,
            has_lattice_posteriors=has_lattice_posteriors,
        )
        write_record(directory / DESCRIPTION_NAME, description)
        return SetResult(directory)

    def calibrate(self, results, earlier_results=()):
        return update_calibration(self.calibration_path.parent, results, earlier_results, self.runner)

    def predict(self, result, status):
        tables = SetTables(name=result.name, directory=result.directory, token_type=TokenType.WORD)
        self.runner.run(create_prediction_task(tables, status))
        return read_prediction_report(result.directory / "prediction.json")


@pytest.fixture
def recipe(tmp_path):
    return Recipe(tmp_path)


def test_training_set_gets_held_out_predictions(recipe):
    dev = recipe.write_set("dev")
    report = recipe.predict(dev, recipe.calibrate([dev]))
    assert report.calibration == "mtd/calibration.json"
    assert report.fitted_on == ["dev"]
    assert report.primary.held_out
    assert repr(report).startswith("<PredictionReport\n  wer: WER from posteriors: predicted ")

    predictions = read_result_table(dev.directory / "predictions.tsv")
    held_out = read_result_table(recipe.root / "mtd/calibration.held_out.tsv")
    expected = held_out.set_index("utt").loc["dev " + predictions["utt"], "predicted"]
    assert predictions["predicted"].tolist() == pytest.approx(expected.tolist(), abs=1e-4)

    predicted_line, calibration_line = SetResult(dev.directory).prediction_summary.lines
    assert predicted_line == f"%PREDICTED {report.primary.text} (held out)"
    assert calibration_line.startswith("%CALIBRATION WER: 120 utterances, with 20 speakers and 3 noises held out")


def test_unscored_set_is_predicted_without_refitting(recipe):
    dev = recipe.write_set("dev")
    recipe.calibrate([dev])
    inode = recipe.calibration_path.stat().st_ino
    new = recipe.write_set("new", step=7, is_scored=False)
    report = recipe.predict(new, recipe.calibrate([new], [dev]))
    assert recipe.calibration_path.stat().st_ino == inode
    assert not report.primary.held_out
    assert report.primary.set.actual is None
    assert len((new.directory / "worst.list").read_text().split()) == 11


def test_set_with_other_settings_is_excluded_and_not_predicted(recipe):
    other = recipe.write_set("a", floor="0.01", has_lattice_posteriors=True)
    dev = recipe.write_set("dev")
    status = recipe.calibrate([other, dev])
    dev_report = recipe.predict(dev, status)
    assert dev_report.fitted_on == ["dev"]
    assert dev_report.note.startswith(
        "a is left out of the calibration: these posteriors were measured with floor=0.01"
    )
    other_report = recipe.predict(other, status)
    assert other_report.targets == {}
    assert "no prediction: these posteriors were measured with floor=0.01" in other_report.note


def test_insufficient_data_is_reported_on_every_run(recipe):
    small = recipe.write_set("small", step=100)
    for _ in range(2):
        report = recipe.predict(small, recipe.calibrate([small]))
        assert report.note.startswith("WER: a calibration needs 20 utterances")
        assert "no prediction: too few" in report.note
    assert list(json.loads((small.directory / "prediction.json").read_text())) == [
        "format",
        "version",
        "note",
        "targets",
    ]


def test_failed_refit_keeps_calibration_but_not_held_out_predictions(recipe):
    recipe.calibrate([recipe.write_set("dev")])
    original_content = recipe.calibration_path.read_bytes()
    shrunk = recipe.write_set("dev", step=100)
    report = recipe.predict(shrunk, recipe.calibrate([shrunk]))
    assert recipe.calibration_path.read_bytes() == original_content
    assert not report.primary.held_out
    assert "fitted on an earlier version of this set" in report.note


def test_named_calibration_needs_no_provenance(recipe):
    dev = recipe.write_set("dev")
    recipe.calibrate([dev])
    path = recipe.calibration_path.copy(recipe.root / "model.json")
    report = recipe.predict(dev, CalibrationStatus(path=path))
    assert report.fitted_on == []
    assert not report.primary.held_out


def test_outdated_predictions_are_removed_when_calibration_no_longer_applies(recipe):
    dev = recipe.write_set("dev")
    status = recipe.calibrate([dev])
    recipe.predict(dev, status)
    recipe.predict(dev, msgspec.structs.replace(status, settings_mismatches={"dev": "other settings"}))
    assert not (dev.directory / "predictions.tsv").exists()
    assert not (dev.directory / "best.list").exists()


def test_stage_modules_do_not_import_pandas():
    code = "import sys, kaldi_mtd.pipeline.stages.prediction; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
