"""The stages of run.sh: on a real recipe, compared with the bare forward pass, and as a set grows tenfold.

--large adds the decode itself, which takes minutes, and goes up to 100 hours.
"""

import shlex
import shutil
import tempfile
from pathlib import Path

import timing  # must be first: it adds tests/ to the module search path

# isort: split
from examples import make_scaled_example

RUN_SH = shlex.quote(str(timing.ROOT / "run.sh"))
SHARED_RECIPE = timing.ROOT.parent / "shared/recipe"
UTTERANCES_PER_HOUR = 1012  # of the example
STAGES = range(3, 9)
FEATURE_COMMAND = (
    "apply-cmvn --utt2spk=ark:data/test_hires/utt2spk scp:data/test_hires/cmvn.scp scp:data/test_hires/feats.scp ark:-"
)
FORWARD_COMMAND = "nnet3-compute --use-gpu=no --frames-per-chunk=150 exp/tdnn/final.mdl ark:- ark:/dev/null"


def read_decoder_command(decode_directory):
    """Return the logged decoder with its options, model and graph, but without its quoted tables."""
    first_line = (decode_directory / "log/decode.1.log").read_text().splitlines()[0]
    return first_line.removeprefix("# ").partition('"')[0]


def benchmark_real_recipe(directory):
    recipe = shutil.copytree(SHARED_RECIPE, directory / "real", copy_function=shutil.copyfile)
    timing.time_process("chmod -R u+w .", repeats=1, cwd=recipe)
    commands = {
        "stages 3 to 8": f"{RUN_SH} --stage 3 --decode-dir exp/tdnn/decode_test",
        "again, all cached": f"{RUN_SH} --stage 3 --decode-dir exp/tdnn/decode_test",
        "bare nnet3-compute": f"{FEATURE_COMMAND} | {FORWARD_COMMAND}",
        "stages 3 to 8, GMM": f"{RUN_SH} --stage 3 --decode-dir exp/tri1/decode_test",
        "mtd-compare": "mtd-compare exp/tri1/decode_test exp/tdnn/decode_test out",
    }
    if timing.LARGE:
        decoder = read_decoder_command(recipe / "exp/tdnn/decode_test")
        commands["the decode"] = f"{FEATURE_COMMAND} | {decoder} ark:- 'ark:|gzip >/dev/null'"

    print("exp/tdnn/decode_test, 38 min   wall (s)  CPU (s)     MB")
    for label, command in commands.items():
        cost = timing.time_process(command, repeats=1, cwd=recipe)
        print(f"  {label:28}{cost.seconds:9.1f}{cost.cpu:9.1f}{cost.megabytes:7.0f}")


def time_stages(recipe):
    """Return the cost of each stage, run alone and in order."""
    return {
        stage: timing.time_process(f"{RUN_SH} --stage {stage} --stop-stage {stage}", repeats=1, cwd=recipe)
        for stage in STAGES
    }


def measure_output_megabytes(model_directory):
    paths = [*model_directory.glob("mtd/**/*"), *model_directory.glob("*/scoring_mtd/**/*")]
    return sum(path.stat().st_size for path in paths) / 1e6


def benchmark_scaling(directory):
    small_hours = 10 if timing.LARGE else 1
    large_hours = 10 * small_hours
    small_costs = time_stages(make_scaled_example(directory / "small", small_hours * UTTERANCES_PER_HOUR))
    large_costs = time_stages(make_scaled_example(directory / "large", large_hours * UTTERANCES_PER_HOUR))

    megabytes_per_hour = measure_output_megabytes(directory / "large/exp/tdnn") / large_hours
    print(f"results and cache: {megabytes_per_hour:.0f} MB an hour")
    print(f"stored posteriors   CPU (s) at {small_hours} h, at {large_hours} h  growth  wall (s)     MB")
    for stage in STAGES:
        small = small_costs[stage]
        large = large_costs[stage]
        cpu_columns = f"{small.cpu:26.1f}{large.cpu:10.1f}{large.cpu / small.cpu:8.1f}"
        print(f"  stage {stage}{cpu_columns}{large.seconds:10.1f}{large.megabytes:7.0f}")


def main():
    with tempfile.TemporaryDirectory() as directory:
        if SHARED_RECIPE.is_dir() and shutil.which("nnet3-compute"):
            benchmark_real_recipe(Path(directory))
        else:
            print("skipping the real recipe, which needs ../shared and Kaldi")
        benchmark_scaling(Path(directory))


if __name__ == "__main__":
    main()
