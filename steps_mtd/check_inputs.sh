#!/usr/bin/env bash
# Stage 0: check a set's tables, and index its cut manifest if it has one.
# Usage: steps_mtd/check_inputs.sh [options of run.sh] <decode-dir>...
#  e.g.: mtd/steps_mtd/check_inputs.sh exp/tri1/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 0 "$@"
