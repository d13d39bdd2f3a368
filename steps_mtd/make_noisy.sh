#!/usr/bin/env bash
# Stage 1: seeded copies of a set under each noise and SNR, with the model's features and PLP.
# They go to <model-dir>/mtd/decode_<set>_sweep/data, together with the clean set.
# Usage: steps_mtd/make_noisy.sh --noises PATH,... [--snrs "0 5 ..."] [--seed N] <decode-dir>...
#  e.g.: mtd/steps_mtd/make_noisy.sh --noises noise/babble.wav,noise/rain.flac --snrs "0 10 20" exp/tdnn/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 1 "$@"
