# For local/decode.sh: a model's pipelines over one shard, written to stdout. The pass's source.sh holds the commands.

# model_features <part-dir>: the features as the model was trained on them.
model_features() {
  local part=$1
  eval "$feature_command"
}

# model_scores <part-dir>: log-likelihoods over pdfs, as a decoder takes them.
model_scores() {
  local part=$1
  eval "$score_command"
}
