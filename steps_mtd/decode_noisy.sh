#!/usr/bin/env bash
# Stage 2: decode a set's noisy copies through local/decode.sh, and score them.
# Usage: steps_mtd/decode_noisy.sh [--sweep-graph DIR] [--decode-options "--beam=9 ..."] <decode-dir>...
#  e.g.: mtd/steps_mtd/decode_noisy.sh exp/tdnn/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 2 "$@"
