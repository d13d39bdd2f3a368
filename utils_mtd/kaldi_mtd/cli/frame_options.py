"""The options of the tools that read features or posteriors."""

import argparse

from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR, DEFAULT_FRAME_SHIFT


def add_frame_options(parser: argparse.ArgumentParser) -> None:
    """Add --input, --frame-shift and --floor."""
    parser.add_argument(
        "--input",
        choices=[input_type.value for input_type in InputType],
        default=InputType.AUTO.value,
        help="what the matrices hold (default: %(default)s)",
    )
    parser.add_argument(
        "--frame-shift",
        type=float,
        metavar="S",
        help=f"seconds between frames (default: {DEFAULT_FRAME_SHIFT}, or the value in the cut manifest)",
    )
    parser.add_argument(
        "--floor", type=float, default=DEFAULT_FLOOR, help="the minimum probability (default: %(default)s)"
    )


def create_frame_reader(
    specifier: str, arguments: argparse.Namespace, *, require_posteriors: bool = False
) -> FrameReader:
    """Return a reader that follows the options of `add_frame_options`."""
    return FrameReader(
        specifier,
        input_type=InputType(arguments.input),
        frame_shift=arguments.frame_shift,
        floor=arguments.floor,
        require_posteriors=require_posteriors,
    )
