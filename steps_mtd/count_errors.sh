#!/usr/bin/env bash
# Stage 4: align the reference, take the best path at the recipe's best weights, and count phone and word errors.
# Usage: steps_mtd/count_errors.sh [options of run.sh] <decode-dir>...
#  e.g.: mtd/steps_mtd/count_errors.sh exp/tri1/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 4 "$@"
