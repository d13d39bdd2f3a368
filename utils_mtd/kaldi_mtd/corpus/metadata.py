"""Each utterance's speaker, duration, condition and metadata, from a data directory and from users' tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import pandas as pd

from kaldi_mtd.corpus.keyed_tables import get_column_prefix, join_tables, read_keyed_table
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import read_durations, read_metadata_tables, read_original_speakers
from kaldi_mtd.io.dataframes import use_python_strings
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext
from kaldi_mtd.io.text import read_optional_map, require_overlap

_NOISE_COLUMNS = ("noise", "snr")


class Metadata(msgspec.Struct, frozen=True):
    table: pd.DataFrame  # indexed by utterance id, with the columns speaker, duration and condition among others
    unmatched_files: list[Path]  # the data directory's tables that have no value for any of the utterances

    def format_warnings(self) -> list[str]:
        return [f"{path} has no value for any of these utterances" for path in self.unmatched_files]


@use_python_strings()
def build_metadata_table(
    utterance_ids: list[str],
    data_directory: Path,
    *,
    extra_tables: Sequence[str] = (),
    condition_columns: Sequence[str] = (),
    search_directories: Iterable[Path] = (),
    context: ShellContext = PROCESS_CONTEXT,
) -> Metadata:
    """Join the data directory's utt2* and spk2* tables and `extra_tables` on `utterance_ids`.

    Args:
        utterance_ids: The rows of the table.
        data_directory: A Kaldi data directory.
        extra_tables: Paths or rspecifiers, as read_keyed_table accepts them.
        condition_columns: The columns whose values name a condition. Default: condition, otherwise noise and snr.
        search_directories: Where read_original_speakers looks up the originals of augmented copies.
        context: Where `extra_tables` are interpreted.
    """
    original_speakers = read_original_speakers(data_directory, search_directories)
    require_overlap(original_speakers, data_directory, utterance_ids, "the other tables")
    table = pd.DataFrame(index=pd.Index(utterance_ids, name="utt"))
    speakers = [original_speakers.get(utterance_id, utterance_id) for utterance_id in utterance_ids]
    table["speaker"] = pd.Series(speakers, table.index, dtype=object)
    table["duration"] = pd.Series(read_durations(data_directory), dtype=float)

    unmatched_files = []
    for file_name, values in read_metadata_tables(data_directory).items():
        column = [values.get(utterance_id) or None for utterance_id in utterance_ids]
        field = file_name.partition("2")[2]
        table[file_name if field in table else field] = pd.Series(column, table.index, dtype=object)
        if not any(column):
            unmatched_files.append(data_directory / file_name)

    speaker_maps = [read_optional_map(data_directory / "utt2spk"), original_speakers] if extra_tables else []
    for source in extra_tables:
        extra_table = read_keyed_table(source, utterance_ids=utterance_ids, speaker_maps=speaker_maps, context=context)
        table = join_tables(table, extra_table, get_column_prefix(source))
    table["condition"] = _name_conditions(table, condition_columns)
    return Metadata(table, unmatched_files)


def _name_conditions(table: pd.DataFrame, condition_columns: Sequence[str]) -> list[str]:
    """Name each row's condition by its values in `condition_columns`, which are matched ignoring case."""
    columns_by_lower_case = {name.lower(): name for name in table.columns}
    for name in condition_columns:
        if name.lower() not in columns_by_lower_case:
            raise InputError(f"--condition-by: there is no column {name}; there are {', '.join(table.columns)}")

    if condition_columns or "condition" in columns_by_lower_case:
        names = condition_columns or ["condition"]
        default_condition = "unknown"
    else:
        names = [name for name in _NOISE_COLUMNS if name in columns_by_lower_case]
        default_condition = "clean"
    if not names:
        return ["all"] * len(table)

    values = table[[columns_by_lower_case[name.lower()] for name in names]]
    rows = values.astype(object).where(values.notna(), "").itertuples(index=False, name=None)
    return [" ".join(map(_format_value, row)).strip() or default_condition for row in rows]


def _format_value(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
