"""Reading and joining users' tables that are keyed by utterance or by speaker."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io import kaldi_objects
from kaldi_mtd.io.kaldi_tables import read_records
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.specifiers import is_specifier
from kaldi_mtd.io.tables import read_table
from kaldi_mtd.io.text import read_map, require_overlap

_UTTERANCE_KEY_COLUMNS = ("utt", "utterance", "utt_id", "utterance_id", "cut_id", "id", "key")
_SPEAKER_KEY_COLUMNS = ("speaker", "spk", "speaker_id", "spk_id")
_KEY_COLUMNS = _UTTERANCE_KEY_COLUMNS + _SPEAKER_KEY_COLUMNS  # in order of precedence
_MAX_LISTED_CHARACTERS = 200


def read_keyed_table(
    source: str,
    *,
    utterance_ids: Sequence[str] = (),
    speaker_maps: Sequence[Mapping[str, str]] = (),
    context: ShellContext = PROCESS_CONTEXT,
) -> pd.DataFrame:
    """Read a table and index it by utterance id.

    Args:
        source: A CSV or TSV file, a file named like utt2snr or spk2age, or an rspecifier of scalars.
        utterance_ids: If given, a table that is keyed by utterance must contain at least one of them.
        speaker_maps: Mappings from utterance id to speaker. A table that is keyed by speaker is expanded to
            utterances through the first one that has any of its speakers.
        context: Where a relative path or a command in `source` is interpreted.
    """
    file_name = Path(source.rpartition(":")[2].strip(" |")).name
    is_kaldi_map = file_name.startswith(("utt2", "spk2")) and not file_name.lower().endswith((".csv", ".tsv"))
    if is_specifier(source) or is_kaldi_map:
        table = _read_kaldi_table(source, file_name, context)
        is_keyed_by_speaker = file_name.startswith("spk2")
    else:
        table = _read_delimited_table(context.resolve_path(source))
        is_keyed_by_speaker = table.index.name in _SPEAKER_KEY_COLUMNS

    if is_keyed_by_speaker:
        table = _expand_to_utterances(table, source, speaker_maps)
    elif utterance_ids:
        require_overlap(table.index.tolist(), source, utterance_ids, "the other tables")
    return table.rename_axis("utt")


def get_column_prefix(source: str) -> str:
    """Return the prefix with which join_tables distinguishes the columns of the table at `source`."""
    return Path(source).name.partition(".")[0]


def join_tables(left: pd.DataFrame, right: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """Left-join on the index. A column of `right` whose name is in `left` is renamed to `prefix`_name."""
    renamed_columns = {name: f"{prefix}_{name}" for name in right if name in left}
    return left.join(right.rename(columns=renamed_columns))


def _read_kaldi_table(source: str, file_name: str, context: ShellContext) -> pd.DataFrame:
    """Read a table with one value per key, into a column that is named after the file: utt2snr.ark gives snr."""
    values: Mapping[str, float | str]
    if is_specifier(source):
        values = dict(read_records(source, kaldi_objects.read_scalar, context=context))
    else:
        values = read_map(context.resolve_path(source))
    stem = file_name.partition(".")[0]
    column = stem.split("2", 1)[-1] or "value"
    return pd.Series(values, name=column).to_frame()


def _read_delimited_table(path: Path) -> pd.DataFrame:
    table = read_table(path, text_columns=_KEY_COLUMNS)
    key_column = next((column for column in _KEY_COLUMNS if column in table), None)
    if key_column is None:
        columns = ", ".join(table.columns)[:_MAX_LISTED_CHARACTERS]
        raise InputError(f"{path}: no key column; name one utt or speaker (found {columns})")
    keys = table[key_column]
    if keys.isna().any():
        row_number = keys.isna().argmax() + 1
        raise InputError(f"{path}: row {row_number} has no {key_column}; fill it in or remove the row")
    duplicates = keys[keys.duplicated()]
    if not duplicates.empty:
        raise InputError(f"{path}: key {duplicates.iloc[0]} appears twice; keep one")
    return table.set_index(key_column)


def _expand_to_utterances(table: pd.DataFrame, source: str, speaker_maps: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    candidates = [speakers for speakers in speaker_maps if speakers]
    if not candidates:
        raise InputError(f"{source}: the table is keyed by speaker, but no utterance has a speaker; add --data")
    table_speakers = set(table.index)
    matches = (speakers for speakers in candidates if not table_speakers.isdisjoint(speakers.values()))
    speakers = next(matches, candidates[0])
    require_overlap(table_speakers, source, speakers.values(), "the speakers")
    return table.reindex(list(speakers.values())).set_axis(list(speakers))
