import multiprocessing
import os
import signal

import numpy as np
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.io.parallel import can_parallelize, map_table
from kaldi_mtd.io.shell import ShellContext

# pytest-xdist's workers have a second thread, which the forked process does not use.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

TABLE = [(f"u{index}", np.full(1, index)) for index in range(90)]
EXPECTED_RESULTS = [(f"u{index}", index) for index in range(90)]


def map_on_two_processes(compute_result):
    return map_table(
        compute_result=compute_result, table=TABLE, use_worker=True, pack=lambda result: b"%d" % result, unpack=int
    )


def get_first_value(key, matrix):
    return int(matrix[0])


def test_map_table_preserves_results_and_order():
    assert list(map_on_two_processes(get_first_value)) == EXPECTED_RESULTS


def test_map_table_computes_five_records_in_nine_in_worker():
    process_ids = [process_id for _, process_id in map_on_two_processes(lambda key, matrix: os.getpid())]
    assert process_ids.count(os.getpid()) == 40


def test_map_table_computes_remaining_records_if_worker_is_killed():
    parent_id = os.getpid()

    def kill_worker(key, matrix):
        if os.getpid() != parent_id and matrix[0] > 30:
            os.kill(os.getpid(), signal.SIGKILL)
        return get_first_value(key, matrix)

    assert list(map_on_two_processes(kill_worker)) == EXPECTED_RESULTS


@pytest.mark.parametrize("invalid_key", [pytest.param("u18", id="worker"), pytest.param("u19", id="parent")])
def test_map_table_raises_error_in_parent_only(capfd, invalid_key):
    def reject_key(key, matrix):
        if key == invalid_key:
            raise InputError(key)
        return 0

    with pytest.raises(InputError, match=invalid_key):
        list(map_on_two_processes(reject_key))
    assert capfd.readouterr().err == ""


def test_map_table_stops_worker_when_closed_early():
    previous_children = multiprocessing.active_children()
    results = map_on_two_processes(get_first_value)
    next(results)
    results.close()
    assert multiprocessing.active_children() == previous_children


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        pytest.param("key feats.ark:12\n" * 1000, True, id="large"),
        pytest.param("key feats.ark:12\n" * 10, False, id="small"),
        pytest.param("key feats.ark:12\n" * 1000 + "key copy-matrix a.ark:1 - |\n", False, id="command"),
    ],
)
def test_can_parallelize_requires_large_scp_without_commands(tmp_path, monkeypatch, content, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process_id: {0, 1})
    (tmp_path / "feats.scp").write_text(content)
    assert can_parallelize("scp:feats.scp", ShellContext(tmp_path)) is expected
