"""How wrong is the recogniser, and why? run.sh and mtd-analyze take the same options.

Results go to scoring_mtd/ in each decode directory; nothing else in the recipe is changed.

stages:
  0 check the inputs      3 M(dt) and mu      6 diagnosis trees
  1 make noisy copies     4 count errors      7 predict error
  2 decode the copies     5 join, correlate   8 report

examples:
  mtd/run.sh --stage 3                                        # every decode directory of the recipe
  mtd/run.sh --stage 3 --model-dir exp/tdnn --data data/new   # audio that was never decoded
  mtd-analyze --recipe ~/kaldi/egs/wsj/s5 --out-dir ~/wsj_mtd # from any directory, with no mtd/ in the recipe
"""

import logging

from kaldi_mtd.cli.analysis_options import (
    add_analysis_options,
    load_layers,
    parse_script_arguments,
    report_exit_status,
    use_relative_paths,
)
from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.pipeline.analysis import RunOutcome, run_analysis
from kaldi_mtd.report.terminal import format_results_table
from kaldi_mtd.results.stages import Stage

logger = logging.getLogger(__name__)


@define_tool("mtd-analyze")
def main(parser: ToolParser) -> int:
    parser.usage = "%(prog)s [--name VALUE ...]"
    add_analysis_options(parser)
    layers = load_layers(parse_script_arguments(parser))
    config = layers.resolve_config()
    logger.info("the recipe is %s", config.recipe)
    with use_relative_paths(layers.locator.recipe_root):
        outcome = run_analysis(layers)
    if outcome.results:
        print(format_results_table(outcome.results), flush=True)
        _log_next_step(outcome, config.stop_stage)
    return report_exit_status(outcome, config.alarm)


def _log_next_step(outcome: RunOutcome, stop_stage: int) -> None:
    directory = outcome.results[0].directory if len(outcome.results) == 1 else "<decode>/scoring_mtd"
    if outcome.overview is not None:
        logger.info("open %s/report.html", directory)
        logger.info("for all sets together, open %s", outcome.overview)
    elif stop_stage >= Stage.MEASURE:
        logger.info("see %s/summary; --stage %d continues to the report", directory, stop_stage + 1)
