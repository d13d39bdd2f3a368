#!/usr/bin/env bash
# Select among decodes of the same utterances (channels, front ends or models) without transcripts, then score the
# result where there are some. With --fuse above 1 or a --window, the streams' scores are fused and decoded again.
# Usage: steps_mtd/select_streams.sh [--nj N] [--cmd CMD] [--fuse N] [--window S] [--select-options "..."]
#          [--decode-options "--beam=13 ..."] <decode-dir> <decode-dir>... <out-dir>
#  e.g.: mtd/steps_mtd/select_streams.sh --fuse 3 exp/tdnn/decode_test_ch{1,2,3,4} exp/tdnn/fused_test
. "$(dirname "$0")/../utils_mtd/common.sh"
[[ ${1:-} != -h && ${1:-} != --help ]] || { print_usage && exit 0; }
[ $# -ge 3 ] || { print_usage >&2 && exit 2; }
exec_command select_streams "$@"
