#!/usr/bin/env bash
# How stage 2 decodes noisy copies. Edit it: mtd-install keeps your changes.
#
# Write a Kaldi archive of lattices to stdout, one per utterance of <part-dir>, which has one job's feats.scp, utt2spk
# and spk2utt. This runs from the recipe's root. As shipped, it is one pass of a GMM, nnet3 or chain model.
#
# Usage: local/decode.sh <part-dir> <pass-dir> <graph-dir> [decoder options]
. "$(dirname "$0")/../utils_mtd/common.sh"
. "$mtd_root/utils_mtd/model.sh"
# shellcheck source=/dev/null
. "$2/source.sh" # sets $model, $model_kind, $data and $ivectors
part=$1 graph_dir=$3
shift 3

# Chain lattices are stored ten times as sharp, so that the usual LM weights suit them.
scale=1.0
[ "$model_kind" != chain ] || scale=10.0
model_scores "$part" |
  latgen-faster-mapped --allow-partial=true "$@" "$model" "$graph_dir/HCLG.fst" ark:- ark:- |
  lattice-scale --acoustic-scale=$scale ark:- ark:-
