#!/usr/bin/env bash
# Stage 5: join measures, errors and metadata into per_utt.tsv, and correlate each measure with PER and WER.
# Usage: steps_mtd/correlate.sh [options of run.sh] <decode-dir>...
#  e.g.: mtd/steps_mtd/correlate.sh --metadata accents.csv exp/tri1/decode_test
. "$(dirname "$0")/../utils_mtd/common.sh"
exec_step 5 "$@"
