#!/usr/bin/env bash
# Stage 7: calibrate each model on all of its scored sets, and predict the error rates of these sets.
# With --alarm, the exit status is 3 if a set's predicted rate is above that fraction, or cannot be given.
# Usage: steps_mtd/predict.sh [--alarm RATE] <decode-dir>...
#  e.g.: mtd/steps_mtd/predict.sh --alarm 0.35 exp/tdnn/mtd_new/scoring_mtd
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 7 "$@"
