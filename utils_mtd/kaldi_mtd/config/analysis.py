"""AnalysisConfig: the one declaration of each option, with its default, its parser and its help text."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from pathlib import Path

from kaldi_mtd.config import values
from kaldi_mtd.config.values import ValueParser
from kaldi_mtd.measures.input_types import InputType
from kaldi_mtd.mtd.distance import DEFAULT_FLOOR
from kaldi_mtd.scoring.token_type import TokenType

LAST_STAGE = 8


class OptionGroup(StrEnum):
    RUN = "running"
    DATA = "what to analyse"
    AUGMENTATION = "noisy copies (stages 1 and 2 run only with --noises)"
    POSTERIORS = "posteriors"
    SCORING = "errors"
    DIAGNOSIS = "diagnosis and prediction"


@dataclass(frozen=True)
class Option:
    group: OptionGroup
    parser: ValueParser
    metavar: str
    help: str
    is_repeatable: bool  # each occurrence adds one element to a tuple


def _declare_option[T](
    default: T, group: OptionGroup, parser: ValueParser, metavar: str, help: str, *, is_repeatable: bool = False
) -> T:
    return field(default=default, metadata={"option": Option(group, parser, metavar, help, is_repeatable)})


_RUN = OptionGroup.RUN
_DATA = OptionGroup.DATA
_AUGMENTATION = OptionGroup.AUGMENTATION
_POSTERIORS = OptionGroup.POSTERIORS
_SCORING = OptionGroup.SCORING
_DIAGNOSIS = OptionGroup.DIAGNOSIS
_STAGE = values.make_integer_parser(0, LAST_STAGE)
_COUNT = values.make_integer_parser(1)
_PATH = values.parse_input_path
_FILE = values.parse_input_file
_TABLE = values.parse_table_source
_TEXT = values.parse_text


@dataclass(frozen=True, kw_only=True)
class AnalysisConfig:
    """The options of run.sh, mtd-analyze and analyze(). None means that discovery chooses the value.

    A Path is absolute. A str that names a file may also be a Kaldi specifier, and is relative to the recipe.
    """

    stage: int = _declare_option(0, _RUN, _STAGE, "N", "the first stage; earlier ones run only if they are out of date")
    stop_stage: int = _declare_option(LAST_STAGE, _RUN, _STAGE, "N", "the last stage")
    recipe: Path | None = _declare_option(
        None, _RUN, _PATH, "DIR", "default: the current directory, else the one above run.sh, else the example"
    )
    plugin_dir: Path | None = _declare_option(
        None, _RUN, _PATH, "DIR", "holds conf/ and local/ (default: run.sh's, else <recipe>/mtd, else the package's)"
    )
    out_dir: Path | None = _declare_option(
        None, _RUN, values.parse_output_path, "DIR", "write here, in the recipe's layout, and nothing into the recipe"
    )
    cmd: str | None = _declare_option(
        None, _RUN, _TEXT, "CMD", 'how to run jobs, or "local" (default: $decode_cmd of cmd.sh)'
    )
    nj: int | None = _declare_option(
        None, _RUN, _COUNT, "N", "parallel jobs (default: the number of cores, at most 16)"
    )
    shard_size: int = _declare_option(128, _RUN, _COUNT, "N", "the most utterances in a shard, the unit that is cached")

    decode_dir: tuple[Path, ...] = _declare_option(
        (), _DATA, _PATH, "DIR", "may be given several times (default: all decodes)", is_repeatable=True
    )
    model_dir: Path | None = _declare_option(
        None, _DATA, _PATH, "DIR", "only this model's decodes; with --data, audio that was never decoded"
    )
    data: Path | None = _declare_option(
        None, _DATA, _PATH, "PATH", "a Kaldi data directory, a cut manifest or a Shar directory"
    )
    lang: Path | None = _declare_option(None, _DATA, _PATH, "DIR", "the lang directory to align with")
    graph: Path | None = _declare_option(None, _DATA, _PATH, "DIR", "the directory of the lattices' words.txt")
    ivectors: Path | None = _declare_option(None, _DATA, _PATH, "DIR", "the directory of the set's ivector_online.scp")
    extractor: Path | None = _declare_option(
        None, _DATA, _PATH, "DIR", "the extractor, if i-vectors have to be computed"
    )
    train_data: str | None = _declare_option(
        None, _DATA, values.parse_training_data, "PATH", 'the training reference, or "none"'
    )
    train_utts: int = _declare_option(
        1000, _DATA, _COUNT, "N", "the most utterances to take from the training reference"
    )

    noises: tuple[Path, ...] = _declare_option(
        (), _AUGMENTATION, values.parse_input_paths, "PATH,...", "WAV or FLAC files, or directories of them"
    )
    snrs: tuple[float, ...] = _declare_option(
        (0.0, 5.0, 10.0, 15.0, 20.0), _AUGMENTATION, values.parse_decibels, '"DB ..."', "SNRs over the whole utterance"
    )
    seed: int = _declare_option(
        0, _AUGMENTATION, values.make_integer_parser(0), "N", "draws each copy's segment of noise"
    )
    sweep_graph: Path | None = _declare_option(
        None, _AUGMENTATION, _PATH, "DIR", "the copies' graph (default: the set's)"
    )
    decode_options: str | None = _declare_option(
        None, _AUGMENTATION, _TEXT, "OPTIONS", 'for decoding the copies, such as "--beam=9" (default: the set\'s)'
    )

    posteriors: str | None = _declare_option(
        None,
        _POSTERIORS,
        _TEXT,
        "SOURCE",
        'an rspecifier, cuts,FIELD:MANIFEST, "hook", "lattice" or "none" (default: the model)',
    )
    train_posteriors: str | None = _declare_option(
        None, _POSTERIORS, _TEXT, "SOURCE", "the training reference's posteriors, if you supply the set's"
    )
    input: InputType = _declare_option(
        InputType.AUTO,
        _POSTERIORS,
        values.make_choice_parser(member for member in InputType if member != InputType.FEATURES),
        "TYPE",
        "what supplied posteriors are: auto, posteriors, log-posteriors or logits",
    )
    frame_shift: float | None = _declare_option(
        None, _POSTERIORS, values.parse_frame_shift, "SECONDS", "the interval between supplied posteriors"
    )
    silence_columns: tuple[int, ...] = _declare_option(
        (), _POSTERIORS, values.parse_column_indices, "I:J", "their silence or blank columns, counted from 0"
    )
    floor: float = _declare_option(
        DEFAULT_FLOOR, _POSTERIORS, values.parse_floor, "P", "probabilities are raised to this"
    )

    ref: str | None = _declare_option(None, _SCORING, _TABLE, "FILE", "references, if not the recipe's")
    hyp: str | None = _declare_option(
        None, _SCORING, _TABLE, "FILE", "hypotheses: a file like `text`, or icefall's recogs"
    )
    ref_phones: str | None = _declare_option(None, _SCORING, _TABLE, "CTM", "the reference phones, instead of aligning")
    hyp_phones: str | None = _declare_option(
        None, _SCORING, _TABLE, "FILE", "recognised phones, instead of the lattices'"
    )
    lexicon: Path | None = _declare_option(
        None, _SCORING, _FILE, "FILE", "gives the phones where nothing can be aligned"
    )
    unit: TokenType | None = _declare_option(
        None,
        _SCORING,
        values.make_choice_parser((TokenType.WORD, TokenType.CHARACTER)),
        "word|char",
        "what to count (default: what the recipe scored)",
    )
    ignore: tuple[str, ...] = _declare_option(
        (), _SCORING, values.parse_words, "WORD,...", "words to drop from both sides"
    )

    metadata: tuple[str, ...] = _declare_option(
        (), _DIAGNOSIS, _TABLE, "FILE", "a CSV or TSV keyed by utt or speaker; may be repeated", is_repeatable=True
    )
    condition_by: tuple[str, ...] = _declare_option(
        (),
        _DIAGNOSIS,
        values.parse_words,
        "COLUMN,...",
        "what defines a condition (default: condition, or noise and snr)",
    )
    phone_classes: Path | None = _declare_option(
        None, _DIAGNOSIS, _FILE, "FILE", '"phone class" lines (built in: ARPAbet, TIMIT and IPA)'
    )
    tree_criterion: str = _declare_option(
        "mml", _DIAGNOSIS, values.make_choice_parser(("mml", "mdl")), "mml|mdl", "for the trees"
    )
    calibration: Path | None = _declare_option(
        None, _DIAGNOSIS, _FILE, "FILE", "predict with this, not the model's own"
    )
    alarm: float | None = _declare_option(
        None,
        _DIAGNOSIS,
        values.parse_fraction,
        "RATE",
        "exit with status 3 if a set's predicted rate is above this fraction",
    )


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(AnalysisConfig)}

# These describe a run rather than a set. A decode's mtd.conf cannot set them, and they are not saved with results.
RUN_OPTION_NAMES = frozenset({"stage", "stop_stage", "recipe", "plugin_dir", "cmd", "nj", "decode_dir", "alarm"})


def format_option_name(name: str) -> str:
    return "--" + name.replace("_", "-")
