import re
import shutil

import numpy as np
import pytest
import soundfile

import tiny
from kaldi_mtd.io.text import read_map
from kaldi_mtd.pipeline.stream_selection_shards import split_streams
from support import ROOT

STEP = ROOT / "steps_mtd/select_streams.sh"
DECODES = ["exp/mono/decode_ch1", "exp/mono/decode_ch2"]
RESULT_NAMES = ("choices", "summary", "words.hyp", "phones.hyp", "data/wav.scp")
REMOVE_FIRST_UTTERANCE = "sed -i '/^t0-0 /d; s/ t0-0//' $data/{text,utt2*,spk2utt}\n"
DECODE_SCRIPT = r"""
compute-mfcc-feats --config=conf/mfcc.conf scp:$data/wav.scp ark,scp:$data/feats.ark,$data/feats.scp
compute-cmvn-stats --spk2utt=ark:$data/spk2utt scp:$data/feats.scp ark,scp:$data/cmvn.ark,$data/cmvn.scp
mkdir $decode && echo 1 >$decode/num_jobs
apply-cmvn --utt2spk=ark:$data/utt2spk scp:$data/cmvn.scp scp:$data/feats.scp ark:- | add-deltas ark:- ark:- |
  gmm-latgen-faster --acoustic-scale=0.1 --beam=30 --allow-partial=true exp/mono/final.mdl exp/mono/graph/HCLG.fst \
    ark:- "ark:|gzip -c >$decode/lat.1.gz"
score $decode
"""


@pytest.fixture(scope="module")
def recipe(built_recipe, run_kaldi, tmp_path_factory):
    """Two decoded channels of the test set, each with loud noise on every other speaker. The second lacks t0-0."""
    root = shutil.copytree(built_recipe, tmp_path_factory.mktemp("streams") / "a recipe")
    random = np.random.default_rng(0)
    for channel, decode in enumerate(DECODES, 1):
        data_name = f"data/ch{channel}"
        data_directory = shutil.copytree(root / "data/test", root / data_name)
        script = f"data={data_name} decode={decode}\n"
        keys = list(read_map(data_directory / "text"))
        if channel == 2:
            keys.remove("t0-0")
            script += REMOVE_FIRST_UTTERANCE
        for key in keys:
            samples, _ = soundfile.read(root / f"audio/{key}.wav", dtype="int16")
            speaker_number = int(key[1])
            noise_level = 4000 if speaker_number % 2 == channel % 2 else 100
            tiny.write_wav(data_directory / f"{key}.wav", samples + noise_level * random.normal(size=len(samples)))
        (data_directory / "wav.scp").write_text("".join(f"{key} {data_name}/{key}.wav\n" for key in keys))
        run_kaldi(script + tiny.SCORE + DECODE_SCRIPT, cwd=root)
    return root


@pytest.fixture(scope="module")
def run_step(recipe, run_tool):
    return lambda *arguments, **options: run_tool(STEP, *arguments, cwd=recipe, **options)


@pytest.fixture(scope="module")
def summary(run_step):
    """The printed summary of a selection in exp/best."""
    return run_step("--nj", 2, *DECODES, "exp/best").stdout


@pytest.fixture(scope="module")
def different_model_decodes(recipe, run_tool):
    shutil.copytree(recipe / "exp/mono", recipe / "exp/other", ignore=shutil.ignore_patterns("*mtd*"))
    run_tool("gmm-copy", "--binary=false", "exp/mono/final.mdl", "exp/other/final.mdl", cwd=recipe)
    return ["exp/mono/decode_ch1", "exp/other/decode_ch2"]


def parse_error_counts(summary, label):
    return {name: int(count) for count, name in re.findall(rf"%{label} \S+ \[ (\d+) .*\] (.*)", summary)}


def assert_better_than_both_streams(summary, label, name):
    counts = parse_error_counts(summary, label)
    assert counts[name] < 0.7 * min(counts["stream 1"], counts["stream 2"])


def read_results(directory):
    return {name: (directory / name).read_text() for name in RESULT_NAMES}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("label", ["WER", "PER"])
def test_selection_is_between_oracle_and_both_channels(summary, label):
    counts = parse_error_counts(summary, label)
    assert counts["oracle"] <= counts["selected"]
    assert_better_than_both_streams(summary, label, "selected")


def test_selected_wer_equals_compute_wer(summary, recipe, run_kaldi):
    report = run_kaldi("compute-wer --text --mode=strict ark:data/test/text ark:exp/best/words.hyp", cwd=recipe)
    assert f"{report.splitlines()[0]} selected" in summary
    assert (recipe / "exp/best/summary").read_text() == summary


def test_data_directory_follows_choices(summary, recipe):
    choices = read_map(recipe / "exp/best/choices")
    assert len(choices) == 64
    assert choices["t0-0"] == "1"
    expected_audio = {key: f"data/ch{channel}/{key}.wav" for key, channel in choices.items()}
    assert read_map(recipe / "exp/best/data/wav.scp") == expected_audio


def test_unchanged_rerun_starts_no_job(summary, run_step):
    result = run_step("--nj", 1, *DECODES, "exp/best")
    assert result.stdout == summary
    assert "selecting among" not in result.stderr


def test_results_do_not_depend_on_shard_size(summary, recipe, run_step):
    result = run_step("--shard-size", 8, *DECODES, "exp/sharded")
    assert "selecting among 2 streams (2 of 2 shards)" in result.stderr
    assert read_results(recipe / "exp/sharded") == read_results(recipe / "exp/best")
    run_step("--shard-size", 128, *DECODES, "exp/sharded")
    assert read_results(recipe / "exp/sharded") == read_results(recipe / "exp/best")


def test_fusion_is_decoded_and_beats_both_channels(run_step):
    summary = run_step("--nj", 1, "--fuse", 2, *DECODES, "exp/fused").stdout
    assert_better_than_both_streams(summary, "WER", "fused")
    assert_better_than_both_streams(summary, "PER", "fused")


def test_rerun_with_window_removes_only_recorded_files(recipe, run_step):
    run_step(*DECODES, "exp/windowed")
    user_table = recipe / "exp/windowed/data/cmvn.scp"
    user_table.write_text("t0 user.ark:2\n")
    (recipe / "window.conf").write_text('window=1\ndecode_options="--beam=20"\n')
    summary = run_step("--config", "window.conf", *DECODES, "exp/windowed").stdout
    assert_better_than_both_streams(summary, "WER", "fused")
    assert len(read_map(recipe / "exp/windowed/choices")["t1-0"].split()) > 1
    assert read_files(user_table.parent) == {user_table: b"t0 user.ark:2\n"}
    assert "--beam=20" not in (recipe / DECODES[0] / "scoring_mtd/config.json").read_text()


def test_failed_job_names_cause_and_removes_previous_results(recipe, run_step):
    run_step(*DECODES, "exp/failed")
    result = run_step("--select-options", "--score=swing --train-mu=400", *DECODES, "exp/failed", ok=False)
    assert "score must be mu" in result.stderr.splitlines()[-1]
    assert not (recipe / "exp/failed/summary").exists()


def test_failed_decoder_is_named_as_cause(run_step):
    result = run_step("--fuse", 2, "--decode-options", "--no-such-option=1", *DECODES, "exp/bad_decoder", ok=False)
    assert "Invalid option --no-such-option" in result.stderr.splitlines()[-1]


def test_different_models_are_scored_by_relative_mu(different_model_decodes, recipe, run_step):
    summary = run_step("--nj", 1, *different_model_decodes, "exp/models").stdout
    assert_better_than_both_streams(summary, "WER", "selected")
    assert (recipe / "exp/models/log/select.1.log").read_text().count("scored posteriors by mu") == 1
    assert not (recipe / "exp/models/data").exists()


def test_fusion_rejects_different_models(different_model_decodes, run_step):
    assert "takes one model" in run_step("--fuse", 2, *different_model_decodes, "exp/models", ok=False).stderr


@pytest.mark.parametrize(("option", "value"), [("--fuse", "0"), ("--fuse", "two"), ("--window", "0")])
def test_invalid_option_fails_before_any_work(recipe, run_step, option, value):
    result = run_step(option, value, *DECODES, "exp/invalid", ok=False)
    assert f"{option.removeprefix('--')} must be" in result.stderr
    assert not (recipe / "exp/invalid").exists()


def test_omitted_output_directory_is_rejected(run_step):
    assert "name a new directory" in run_step("exp/mono/decode_test", *DECODES, ok=False).stderr


def test_user_file_named_streams_does_not_mark_output_directory(recipe, run_step):
    directory = recipe / "exp/multi"
    (directory / "data/ch1").mkdir(parents=True)
    (directory / "streams").write_text("ch1 ch2\n")
    (directory / "data/ch1/text").write_text("u1 hello\n")
    expected = read_files(directory)
    assert "name a new directory" in run_step(*DECODES, "exp/multi", ok=False).stderr
    assert read_files(directory) == expected


def test_split_keeps_speakers_of_every_stream_together():
    first_speakers = {"a": "s1", "b": "s1", "c": "s2", "d": "s3", "only_first": "s4"}
    second_speakers = {"a": "t1", "b": "t2", "c": "t2", "d": "t3", "only_second": "t4"}
    shards = split_streams([first_speakers, second_speakers], set("abcd"), shard_size=1)
    keys_by_shard = [[utterance.id for utterance in shard] for shard in shards]
    assert keys_by_shard == [["a", "b", "c", "only_first"], ["d", "only_second"]]
