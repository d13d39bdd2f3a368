"""Show where one decode of a set makes fewer errors than another.

Errors that both systems make at the same reference token cancel, and a tree is fitted to the others. Writes
compare_{words,phones}.{txt,json,dot} into <out-dir>. Attributes such as mu are those of the first decode.

example:
  mtd-compare exp/tri1/decode_test/scoring_mtd exp/tdnn/decode_test/scoring_mtd exp/tri1_vs_tdnn
"""

import logging
from pathlib import Path

from kaldi_mtd.cli.common import ToolParser, define_tool, parse_names
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.overwrite import require_distinct_output

logger = logging.getLogger(__name__)


def _add_arguments(parser: ToolParser) -> None:
    parser.add_argument(
        "decodes", nargs=2, metavar="scoring-dir", type=Path, help="a scoring_mtd directory, or its decode directory"
    )
    parser.add_argument("output_directory", metavar="out-dir", type=Path)
    parser.add_argument(
        "--names", metavar="A,B", type=parse_names, help="names for the two systems (default: from their paths)"
    )
    parser.add_argument("--phone-classes", metavar="FILE", type=Path, help="lines of 'phone class' (default: built in)")


@define_tool("mtd-compare")
@use_python_strings()
def main(parser: ToolParser) -> None:
    _add_arguments(parser)
    args = parser.parse_arguments()

    # Imported after parsing, so that --help and usage errors do not wait for pandas.
    from kaldi_mtd.api.comparison import compare_decodes
    from kaldi_mtd.diagnosis.records import View
    from kaldi_mtd.report.tree_text import list_view_files, write_diagnoses
    from kaldi_mtd.results.scored_files import list_scored_files
    from kaldi_mtd.results.set_result import find_results_directory

    prefix = args.output_directory / "compare"
    output_paths = list_view_files(prefix, [View.PHONES, View.WORDS])
    input_paths = [args.phone_classes]
    for decode in args.decodes:
        input_paths += list_scored_files(find_results_directory(decode))
    for output_path in output_paths:
        require_distinct_output(output_path, input_paths)

    comparison = compare_decodes(*args.decodes, names=args.names or None, phone_classes=args.phone_classes)
    written_paths = write_diagnoses(comparison.diagnoses, prefix)
    for stale_path in set(output_paths) - set(written_paths):
        stale_path.unlink(missing_ok=True)

    for diagnosis in comparison.diagnoses:
        print(f"{diagnosis.title}.\n{diagnosis.summary}")
    for note in comparison.notes:
        logger.info("%s", note)
    conclusion = f"see {prefix}_*.txt" if comparison.diagnoses else "the two make the same errors everywhere"
    logger.info("compared %s utterances: %s", f"{comparison.utterance_count:,}", conclusion)
