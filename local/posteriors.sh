#!/usr/bin/env bash
# How to get your own model's posteriors, for `run.sh --posteriors hook`. Edit it: mtd-install keeps your changes.
#
# Write a Kaldi archive to stdout, with a matrix per utterance of <part-dir> and a row per frame: probabilities or
# their logs (for logits, add --input logits to run.sh). <part-dir> has one job's feats.scp, utt2spk and spk2utt.
# This runs from the recipe's root, for each set and for the training reference. As shipped, it runs an nnet1 model.
#
# Usage: local/posteriors.sh <part-dir> <data-dir> <model-dir>
set -euo pipefail
part=$1 data=$2 model_dir=$3

# shellcheck disable=SC2046 # a list of options
apply-cmvn $(cat "$model_dir/cmvn_opts") --utt2spk="ark:$part/utt2spk" "scp:$data/cmvn.scp" "scp:$part/feats.scp" ark:- |
  nnet-forward --feature-transform="$model_dir/final.feature_transform" "$model_dir/final.nnet" ark:- ark:-
