"""Read features on stdin and write a GMM's log-likelihoods to stdout, as gmm-compute-likes does, but faster.

example:
  add-deltas scp:feats.scp ark:- | python -m kaldi_mtd gmm_scores exp/tri1/final.mdl | latgen-faster-mapped ...
"""

from pathlib import Path

from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.io.kaldi_tables import TableWriter, read_matrices
from kaldi_mtd.io.shell import PROCESS_CONTEXT
from kaldi_mtd.recognizers.kaldi.recognizer import compute_gmm_scores


@define_tool("mtd-gmm-scores")
def main(parser: ToolParser) -> None:
    parser.add_argument("model", type=Path)
    arguments = parser.parse_arguments()
    with TableWriter("ark:-") as table:
        for key, log_likelihoods in compute_gmm_scores(arguments.model, read_matrices("ark:-"), PROCESS_CONTEXT):
            table.write(key, log_likelihoods)
