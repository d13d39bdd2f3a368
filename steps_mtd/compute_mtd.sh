#!/usr/bin/env bash
# Stage 3: M(dt), mu and the other label-free measures, for a set and its training reference. Needs no transcripts.
# With --align true, the same forward pass also aligns the transcripts, which saves stage 4 a second one.
# Usage: steps_mtd/compute_mtd.sh [--align true|false] [options of run.sh] <decode-dir>...
#  e.g.: mtd/steps_mtd/compute_mtd.sh exp/tri1/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 3 "$@"
