"""Jobs, shards and interruptions: the result is always that of one clean run."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from support import ROOT, take_snapshot

RESULTS = "exp/mono/decode_test/scoring_mtd"
STAGES_3_TO_5 = ("--stage", "3", "--stop-stage", "5", "--shard-size", "8")
RESULT_NAMES = ("per_utt.tsv", "correlation.json", "summary", "post/mtd.ark", "feats/mtd.ark", "errors/ref_phones.tsv")
TIMEOUT_SECONDS = 120

# What run.pl, slurm.pl and queue.pl have in common: every JOB is replaced, bash parses the command again without
# pipefail, and a job gets only the PATH and path.sh.
RUNNER = r"""#!/bin/bash
while [[ $1 == --* ]]; do shift 2; done
last=${1#JOB=1:} log=$2 status=0
shift 2
for job in $(seq $last); do
  echo "$*" >>submitted
  env -i PATH="$PATH" $(env | grep ^OPENBLAS_CORETYPE) bash -c ". ./path.sh; ${*//JOB/$job}" >${log//JOB/$job} 2>&1 ||
    status=1
done
exit $status
"""


def read_results(directory):
    return {name: (directory / name).read_bytes() for name in RESULT_NAMES}


def install_runner(recipe, name):
    path = recipe / "utils" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(RUNNER)
    path.chmod(0o755)


def start_run(recipe, *options):
    command = [ROOT / "run.sh", *STAGES_3_TO_5, *options]
    return subprocess.Popen(
        command, cwd=recipe, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def wait_until(is_ready, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not is_ready():
        assert process.poll() is None, "the run ended before it could be interrupted"
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def expected_results(built_recipe, run_sh, tmp_path_factory):
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("finished") / "recipe")
    run_sh(recipe, *STAGES_3_TO_5, "--nj", 1)
    return read_results(recipe / RESULTS)


def test_cmd_gives_local_results_in_recipe_with_awkward_path(expected_results, tiny_recipe, run_tool):
    recipe = tiny_recipe.rename(tiny_recipe.with_name("my JOB's $recipe, too"))
    install_runner(recipe, "run.pl")
    (recipe / "cmd.sh").write_text('export decode_cmd="run.pl --mem 2G"\n')
    run_tool("mtd-install", recipe)
    run_tool("mtd/run.sh", *STAGES_3_TO_5, "--nj", 7, cwd=recipe)
    assert read_results(recipe / RESULTS) == expected_results
    # 6 training shards, 8 test shards in 7 jobs, and 2 lattice files for stage 3 and for stage 4.
    assert len((recipe / "submitted").read_text().splitlines()) == 6 + 7 + 2 + 2


def test_decoding_hook_runs_in_job_with_bare_environment(tiny_recipe, run_sh):
    install_runner(tiny_recipe, "queue.pl")
    run_sh(tiny_recipe, "--stop-stage", 2, "--noises", "audio/a0-0.wav", "--snrs", 20, "--cmd", "queue.pl")
    assert "%WER" in (tiny_recipe / "exp/mono/mtd/decode_test_sweep/scoring_kaldi/best_wer").read_text()


@pytest.mark.parametrize(("out_dir", "remedy"), [("MYJOBS", "use --out-dir"), ("plain", "move the recipe")])
def test_scheduler_refuses_paths_that_it_would_corrupt(tiny_recipe, run_sh, out_dir, remedy):
    recipe = tiny_recipe.rename(tiny_recipe.with_name("my recipe"))
    install_runner(recipe, "queue.pl")
    assert remedy in run_sh(recipe, *STAGES_3_TO_5, "--cmd", "queue.pl", "--out-dir", out_dir, ok=False).stderr


def test_out_dir_leaves_recipe_untouched(expected_results, tiny_recipe, run_sh, tmp_path):
    paths = sorted(tiny_recipe.rglob("*"))
    snapshot = take_snapshot(tiny_recipe)
    out_dir = tmp_path / "a JOB, elsewhere"
    run_sh(tiny_recipe, *STAGES_3_TO_5, "--out-dir", out_dir)
    assert sorted(tiny_recipe.rglob("*")) == paths
    assert take_snapshot(tiny_recipe) == snapshot
    assert read_results(out_dir / RESULTS) == expected_results


def test_failed_shard_is_the_only_one_repeated(expected_results, tiny_recipe, run_sh):
    script = tiny_recipe / "data/test/feats.scp"
    lines = script.read_text().splitlines(keepends=True)
    archive = tiny_recipe / "data/test/moved.ark"
    lines[20] = lines[20].replace("feats.ark", archive.name)
    script.write_text("".join(lines))
    failure = run_sh(tiny_recipe, *STAGES_3_TO_5, ok=False).stderr
    assert "measure.3 failed" in failure
    assert "moved.ark" in failure
    assert not (tiny_recipe / RESULTS / "post").exists()

    shutil.copy(archive.with_name("feats.ark"), archive)
    log = run_sh(tiny_recipe, *STAGES_3_TO_5).stderr
    assert "measuring data/test (1 of 8 shards)" in log
    assert "measuring data/train" not in log
    assert read_results(tiny_recipe / RESULTS) == expected_results
    assert not (tiny_recipe / RESULTS / "FAILED").exists()


def test_killed_runs_resume_to_the_clean_result(expected_results, tiny_recipe):
    # Each run is killed once that task has a staging directory or, if polling misses a short task, a record.
    task_patterns = (
        "exp/mono/mtd/passes/train-*/.cache/measure.3[~.]*",
        "exp/mono/mtd/passes/test-*/.cache/measure.5[~.]*",
        f"{RESULTS}/.cache/stage3[~.]*",
        f"{RESULTS}/.cache/stage4[~.]*",
        f"{RESULTS}/.cache/stage5[~.]*",
    )
    for pattern in task_patterns:
        process = start_run(tiny_recipe)
        wait_until(lambda pattern=pattern: any(tiny_recipe.glob(pattern)), process)
        os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert start_run(tiny_recipe).wait() == 0
    assert read_results(tiny_recipe / RESULTS) == expected_results
    assert not list(tiny_recipe.glob("exp/**/mtd_backup"))


def test_concurrent_runs_give_the_clean_result(expected_results, tiny_recipe):
    processes = [start_run(tiny_recipe, "--nj", job_count) for job_count in ("1", "3")]
    assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0, 0]
    assert read_results(tiny_recipe / RESULTS) == expected_results
