import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kaldi_mtd.io.pairing import pair_by_key

KEY_LISTS = st.lists(st.sampled_from([*"abcdefg", "é", "\udce9"]), unique=True)


def generate_table(keys, table_index, size=1):
    """Yield records that identify both their table and their key."""
    for key in keys:
        yield key, [np.full(size, table_index), np.array([ord(character) for character in key])]


@given(st.lists(KEY_LISTS, min_size=1, max_size=4))
def test_pair_by_key_yields_each_record_once_with_its_key(key_lists):
    tables = [generate_table(keys, table_index) for table_index, keys in enumerate(key_lists)]
    pairs = list(pair_by_key(tables))
    assert sorted(key for key, _ in pairs) == sorted(set().union(*key_lists))
    for key, records in pairs:
        for table_index, (keys, record) in enumerate(zip(key_lists, records, strict=True)):
            if key in keys:
                assert [array.tolist() for array in record] == [[table_index], [ord(key)]]
            else:
                assert record is None


@pytest.mark.parametrize(
    ("key_lists", "expected_order"),
    [(["bd", "abcd", "ace"], "abcde"), (["cab", "cab"], "cab"), (["abcd", "dbca"], "abcd")],
)
def test_pair_by_key_preserves_order(key_lists, expected_order):
    tables = [generate_table(keys, 0) for keys in key_lists]
    assert "".join(key for key, _ in pair_by_key(tables)) == expected_order


def test_pair_by_key_does_not_hold_reversed_table_in_memory():
    keys = [f"{index:04}" for index in range(500)]
    record_size = 5000
    tables = [generate_table(keys, 0, record_size), generate_table(reversed(keys), 1, record_size)]
    tracemalloc.start()
    complete_count = sum(all(records) for _, records in pair_by_key(tables))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    table_bytes = len(keys) * record_size * 8
    assert complete_count == len(keys)
    assert peak_bytes < 0.1 * table_bytes
