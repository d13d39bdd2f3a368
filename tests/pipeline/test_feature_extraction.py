"""Features and i-vectors of audio that has none."""

import shutil

import kaldiio
import numpy as np
import pytest

import tiny
from kaldi_mtd import InputError
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.pipeline.cache import TaskCache
from kaldi_mtd.pipeline.executors import LocalExecutor
from kaldi_mtd.pipeline.features import run_feature_extraction
from kaldi_mtd.pipeline.ivectors import run_ivector_extraction
from kaldi_mtd.pipeline.runner import TaskRunner
from kaldi_mtd.recognizers.kaldi.features import FeatureExtraction
from kaldi_mtd.recognizers.kaldi.ivectors import IvectorExtraction

SPEAKER = "so0003"


def create_runner(recipe):
    shell = ShellContext(recipe)
    return TaskRunner(TaskCache(shell), LocalExecutor(shell, 2))


def extract_features(recipe, source_name, template_name, shard_size):
    """Compute the features of the data directory `source_name` into pass/data."""
    extraction = FeatureExtraction(
        source_directory=recipe / source_name, template_directory=recipe / template_name, directory=recipe / "pass"
    )
    run_feature_extraction(extraction, shard_size, create_runner(recipe))


def test_features_and_ivectors_match_those_of_recipe(shared, run_kaldi, tmp_path):
    """The template's conf/ is missing, so its config has to be identified among those in the recipe's conf/."""
    for name in ("audio", "conf", "exp"):
        (tmp_path / name).symlink_to(shared / "recipe" / name)
    template = tmp_path / "data/test_hires"
    shutil.copytree(shared / "recipe/data/test_hires", template, ignore=shutil.ignore_patterns("conf"))
    for name in ("wav.scp", "utt2spk"):
        lines = (template / name).read_text().splitlines()
        tiny.write(tmp_path / "new" / name, [line for line in lines if line.startswith(SPEAKER)])

    extract_features(tmp_path, "new", "data/test_hires", shard_size=100)
    ivector_extraction = IvectorExtraction(
        data_directory=tmp_path / "pass/data",
        extractor_directory=tmp_path / "exp/nnet3/extractor",
        directory=tmp_path / "pass/ivectors",
    )
    run_ivector_extraction(ivector_extraction, 100, create_runner(tmp_path))

    def read_speaker_frames(script):
        run_kaldi(f"grep ^{SPEAKER} {script} | copy-feats scp:- ark:copy.ark", cwd=tmp_path)
        return np.vstack([matrix for _, matrix in kaldiio.load_ark(str(tmp_path / "copy.ark"))])

    for computed_script, expected_script in (
        ("pass/data/feats.scp", "data/test_hires/feats.scp"),
        ("pass/ivectors/ivector_online.scp", "exp/nnet3/ivectors_test_hires/ivector_online.scp"),
    ):
        computed = read_speaker_frames(computed_script)
        expected = read_speaker_frames(expected_script)
        assert np.abs(computed - expected).mean() < 0.1 * expected.std(axis=0).mean()


def test_pitch_features_of_segments_are_identified_by_dimension_without_template_audio(tiny_recipe, run_kaldi):
    tiny.write(tiny_recipe / "conf/pitch.conf", ["--sample-frequency=8000"])
    tiny.write(tiny_recipe / "my new/wav.scp", ["long cat audio/t0-0.wav |"])
    tiny.write(tiny_recipe / "my new/segments", ["first long 0 0.6", "second long 0.5 1.0"])
    template = tiny_recipe / "old"
    template.mkdir()
    kaldiio.save_ark(str(template / "feats.ark"), {"a": np.ones((9, 16))}, str(template / "feats.scp"))

    extract_features(tiny_recipe, "my new", "old", shard_size=1)
    dimensions = run_kaldi("feat-to-dim scp:pass/data/feats.scp ark,t:-", cwd=tiny_recipe)
    assert dimensions.split() == ["first", "16", "second", "16"]

    (tiny_recipe / "conf/pitch.conf").unlink()
    with pytest.raises(InputError, match="none of the configs"):
        extract_features(tiny_recipe, "my new", "old", shard_size=1)
