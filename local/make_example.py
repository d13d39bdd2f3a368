#!/usr/bin/env python3
"""Make the embedded example from a decoded recipe on which `run.sh --stage 3 --stop-stage 4` has run.

It keeps computed values only: phone posteriors, features, phones, words as integer ids, and metadata.

example, from the recipe's root:
  mtd/local/make_example.py exp/tdnn/decode_test_noisy mtd/example
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
from kaldiio.matio import write_array

from kaldi_mtd.arrays import Array
from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.config.recipe import load_config_layers
from kaldi_mtd.discovery.evaluation_set import InferencePlan
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import read_durations, read_metadata_tables, read_original_speakers
from kaldi_mtd.io.files import encode_text, open_atomic
from kaldi_mtd.io.kaldi_tables import read_matrices
from kaldi_mtd.io.text import read_lines, read_tokens, write_lines, write_map
from kaldi_mtd.pipeline.analysis import Analysis
from kaldi_mtd.pipeline.inference import prepare_shards
from kaldi_mtd.pipeline.requests import find_step_requests
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.results.set_result import SetResult
from kaldi_mtd.results.stages import Stage

TEST_SET_NAME = "test_noisy"
TRAINING_SET_NAME = "train"
DECODE_DIRECTORY = "exp/tdnn/decode_test_noisy"
POSTERIOR_DIRECTORY = "exp/tdnn/posteriors"
CEPSTRUM_COUNT = 13
POSTERIOR_FLOOR = 1e-5
ONE_BYTE_COMPRESSION = 5  # Kaldi's kOneByteAuto
OMITTED_TABLES = ("utt2num_frames", "utt2uniq")


@define_tool("make_example.py")
def main(parser: ToolParser) -> None:
    parser.add_argument("--test-utts", type=int, default=230, help="the size of the test sample (default: 230)")
    parser.add_argument("--train-utts", type=int, default=30, help="the size of the training sample (default: 30)")
    parser.add_argument("decode_directory", metavar="decode-dir", type=Path, help="or its scoring_mtd")
    parser.add_argument("example_directory", metavar="example-dir", type=Path)
    arguments = parser.parse_arguments()
    example = arguments.example_directory

    analysis = Analysis(load_config_layers({"recipe": ["."]}, [], Path.cwd()))
    requests = find_step_requests(analysis.recipe, analysis.layers, arguments.decode_directory.absolute())
    with analysis.open_sets(requests):
        evaluation_set = analysis.sets[0].evaluation_set
        SetResult(evaluation_set.output_directory).require_stage(Stage.COUNT_ERRORS)
        test_plan = evaluation_set.inference
        training_plan = test_plan.training_reference
        if test_plan.recognizer is None or training_plan is None:
            raise InputError(f"{evaluation_set.name}: the example needs a set with a model and a training reference")
        test_sample = msgspec.structs.replace(test_plan, sample_size=arguments.test_utts)
        training_sample = msgspec.structs.replace(training_plan, sample_size=arguments.train_utts)
        test_ids = write_sample(test_sample, example, TEST_SET_NAME, analysis.runner)
        write_sample(training_sample, example, TRAINING_SET_NAME, analysis.runner)
    write_transcripts(evaluation_set.output_directory / "errors", example, test_ids)
    write_decode_options(example, test_plan.recognizer.silence_columns)


def write_sample(plan: InferencePlan, example: Path, set_name: str, runner: TaskRunner) -> list[str]:
    """Write the tables, features and log-posteriors of `plan.sample_size` utterances, and return their ids."""
    assert plan.recognizer is not None
    assert plan.sample_size is not None
    with tempfile.TemporaryDirectory() as directory:
        temporary_plan = msgspec.structs.replace(plan, directory=Path(directory))
        (shard,) = prepare_shards(temporary_plan, plan.sample_size, runner)
        features = read_matrices(f"scp:{shard.get_path('feats.scp')}", context=runner.shell)
        cepstra = {key: matrix[:, :CEPSTRUM_COUNT] for key, matrix in features}
        log_posteriors = {
            recognition.utterance_id: np.log(np.maximum(recognition.posteriors.probabilities, POSTERIOR_FLOOR))
            for recognition in plan.recognizer.recognize(shard, runner.shell)
            if recognition.posteriors is not None
        }
    utterance_ids = sorted(cepstra)
    write_compressed_table(cepstra, example, f"data/{set_name}/feats")
    write_compressed_table(log_posteriors, example, f"{POSTERIOR_DIRECTORY}/{set_name}")
    tables = read_tables(plan.corpus.table_directory, includes_metadata=set_name == TEST_SET_NAME)
    for name, table in tables.items():
        write_map(example / "data" / set_name / name, {key: table[key] for key in utterance_ids if key in table})
    return utterance_ids


def read_tables(data_directory: Path, *, includes_metadata: bool) -> dict[str, Mapping[str, object]]:
    """Return the tables to copy by file name, all keyed by utterance."""
    tables: dict[str, Mapping[str, object]] = {
        "utt2spk": read_original_speakers(data_directory),
        "utt2dur": read_durations(data_directory),
    }
    if includes_metadata:
        for name, table in read_metadata_tables(data_directory).items():
            if name not in OMITTED_TABLES:
                tables[name.replace("spk2", "utt2", count=1)] = table
    return tables


def write_compressed_table(matrices: Mapping[str, Array], example: Path, stem: str) -> None:
    """Write `stem`.ark with one byte per value, and `stem`.scp. `stem` is relative to `example`."""
    locations = {}
    with open_atomic(example / f"{stem}.ark") as archive:
        for key, matrix in sorted(matrices.items()):
            archive.write(encode_text(f"{key} "))
            locations[key] = f"{stem}.ark:{archive.tell()}"
            write_array(archive, matrix, compression_method=ONE_BYTE_COMPRESSION)
    write_map(example / f"{stem}.scp", locations)


def write_transcripts(errors_directory: Path, example: Path, utterance_ids: Sequence[str]) -> None:
    """Write the references and hypotheses. Words become integer ids, in order of first occurrence."""
    decode_directory = example / DECODE_DIRECTORY
    word_ids: dict[str, int] = {}
    output_paths = {"words.ref": example / "data" / TEST_SET_NAME / "text", "words.hyp": decode_directory / "hyp.txt"}
    for name, output_path in output_paths.items():
        transcripts = read_tokens(errors_directory / name)
        encoded_transcripts = {}
        for key in utterance_ids:
            encoded_transcripts[key] = [word_ids.setdefault(word, len(word_ids) + 1) for word in transcripts[key]]
        write_map(output_path, encoded_transcripts)

    phones = read_tokens(errors_directory / "phones.hyp")
    write_map(decode_directory / "hyp_phones.txt", {key: phones[key] for key in utterance_ids if key in phones})
    selected_ids = set(utterance_ids)
    alignment_rows = (fields for _, fields in read_lines(errors_directory / "alignment.ctm"))
    ctm_lines = (" ".join(fields) for fields in alignment_rows if fields[0] in selected_ids)
    write_lines(decode_directory / "ref_phones.ctm", ctm_lines)


def write_decode_options(example: Path, silence_columns: Sequence[int]) -> None:
    options = {
        "hyp": f"{DECODE_DIRECTORY}/hyp.txt",
        "hyp-phones": f"{DECODE_DIRECTORY}/hyp_phones.txt",
        "ref-phones": f"{DECODE_DIRECTORY}/ref_phones.ctm",
        "posteriors": f"scp:{POSTERIOR_DIRECTORY}/{TEST_SET_NAME}.scp",
        "train-posteriors": f"scp:{POSTERIOR_DIRECTORY}/{TRAINING_SET_NAME}.scp",
        "silence-columns": ":".join(map(str, silence_columns)),
    }
    write_lines(example / DECODE_DIRECTORY / "mtd.conf", (f"--{name}={value}" for name, value in options.items()))


if __name__ == "__main__":
    raise SystemExit(main())
