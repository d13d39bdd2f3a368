#!/usr/bin/env bash
# Stage 8: report.html, its plots as SVG and PNG, and per_utt.csv for spreadsheets.
# If --others names further decodes of the same set, the page has a comparison with the best of them.
# Usage: steps_mtd/report.sh [--others <scoring_mtd>]... [--phone-classes FILE] <decode-dir>...
#  e.g.: mtd/steps_mtd/report.sh --others exp/tri1/decode_test/scoring_mtd exp/tdnn/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 8 "$@"
