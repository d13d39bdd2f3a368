#!/usr/bin/env bash
# How wrong is the recogniser, and why? Results go to scoring_mtd/ in each decode directory; nothing else is changed.
#
# Usage: run.sh [options]                                           # --help lists them
#  e.g.: mtd/run.sh --stage 3                                        # every decode directory of the recipe
#        mtd/run.sh --stage 3 --model-dir exp/tdnn --data data/new   # audio that was never decoded
#
#   0 check the inputs      3 M(dt) and mu      6 diagnosis trees
#   1 make noisy copies     4 count errors      7 predict error
#   2 decode the copies     5 join, correlate   8 report
#
. "$(dirname "$0")/utils_mtd/common.sh"
exec_command analyze "$@"
