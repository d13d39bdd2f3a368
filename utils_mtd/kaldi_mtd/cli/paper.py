"""Print the paper's table for noisy copies that run.sh has taken through stage 5. local/paper_experiment.sh calls this.

example:
  python -m kaldi_mtd paper exp/tdnn/mtd/decode_test_sweep
"""

from pathlib import Path

from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.report.paper import format_paper_results
from kaldi_mtd.results.set_result import SetResult, find_results_directory


@define_tool("mtd-paper")
def main(parser: ToolParser) -> None:
    parser.add_argument("directory", metavar="sweep-dir", type=Path, help="a decode_*_sweep, or its scoring_mtd")
    arguments = parser.parse_arguments()
    print(format_paper_results(SetResult(find_results_directory(arguments.directory))))
