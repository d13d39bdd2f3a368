#!/usr/bin/env bash
# The experiment of Hermansky, Variani and Peddinti (2013): a set clean and under two noises at five SNRs, decoded
# with a phone loop, and each measure's correlation with the phone error rate. docs/paper.md has the results.
# Run it from the recipe's root. Options after the arguments go to run.sh.
#
# Usage: local/paper_experiment.sh <noise>,<noise> [<decode-dir> <phone-loop-graph> [options]]
#  e.g.: mtd/local/paper_experiment.sh noise/babble.flac,noise/rain.flac exp/tdnn/decode_test exp/tri1/graph_phone
. "$(dirname "$0")/../utils_mtd/common.sh"
[[ ${1:-} != -h && ${1:-} != --help ]] || { print_usage && exit 0; }
[[ $# -eq 1 && $1 != -* || $# -ge 3 ]] || { print_usage >&2 && exit 2; }

results_table=$("$mtd_root/run.sh" --recipe . --stop-stage 5 --decode-dir "${2:-exp/tdnn/decode_test}" --floor 1e-10 \
  --noises "$1" --snrs "0 5 10 15 20" --sweep-graph "${3:-exp/tri1/graph_phone}" \
  --decode-options "--beam=9 --max-active=500 --lattice-beam=1 --acoustic-scale=0.2" "${@:4}")
sweep_dir=$(sed -n 's|_sweep .*|_sweep|p' <<<"$results_table")
[ -n "$sweep_dir" ] || die "no noisy copies were decoded; the set needs a wav.scp, transcripts and a Kaldi model"
find_python
exec "$MTD_PYTHON" -P -m kaldi_mtd paper "$sweep_dir"
