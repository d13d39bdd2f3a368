"""Run one job of a task file, from the recipe's root. The pipeline's executors start this.

example:
  python -m kaldi_mtd job exp/tdnn/mtd/passes/test-0a1b2c3d/log/measure.tasks.json 1
"""

from pathlib import Path

from kaldi_mtd.cli.common import ToolParser, define_tool
from kaldi_mtd.pipeline.job import run_job


@define_tool("mtd-job")
def main(parser: ToolParser) -> int:
    parser.add_argument("task_file", type=Path)
    parser.add_argument("job_number", type=int, help="counted from 1")
    arguments = parser.parse_arguments()
    failure_count = run_job(arguments.task_file, arguments.job_number, Path.cwd())
    return 1 if failure_count else 0
