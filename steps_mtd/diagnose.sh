#!/usr/bin/env bash
# Stage 6: MML trees of the causes of phone and word errors, of the error types, and of the confusions.
# Usage: steps_mtd/diagnose.sh [--criterion mml|mdl] [--phone-classes FILE] <decode-dir>...
#  e.g.: mtd/steps_mtd/diagnose.sh exp/tri1/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 6 "$@"
