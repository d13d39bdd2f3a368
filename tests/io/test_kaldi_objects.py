"""Reading and writing each type of Kaldi object, compared with Kaldi's own programs."""

import io
import pickle
import resource
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kaldi_mtd import InputError
from kaldi_mtd.io import kaldi_objects
from kaldi_mtd.io.kaldi_tables import TableWriter, read_matrices, read_records
from support import write_ark

COMMAND_BY_MATRIX_FORMAT = {
    "binary": "copy-feats ark:in.ark ark:out.ark",
    "text": "copy-feats ark:in.ark ark,t:out.ark",
    "double": "copy-feats ark:in.ark ark:- | compute-cmvn-stats ark:- ark:out.ark",
    **{
        f"method{method}": f"copy-feats --compress --compression-method={method} ark:in.ark ark:out.ark"
        for method in range(1, 8)
    },
}
MEMORY_LIMIT_BYTES = 1 << 29

binary_and_text = pytest.mark.parametrize("options", ["ark", "ark,t"])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_matrices(seed, *, count, max_row_count):
    """Return matrices of very different magnitudes, with non-ASCII keys in descending order."""
    random = np.random.default_rng(seed)
    column_count = random.integers(1, 6)
    row_counts = [random.integers(1, max_row_count) for _ in range(count)]
    matrices = {}
    for index, row_count in enumerate(row_counts):
        matrix = random.normal(size=(row_count, column_count)) * 10.0 ** random.integers(-6, 3)
        matrices[f"ü{9 - index}"] = matrix.astype(np.float32)
    return matrices


def load_matrices(rspecifier):
    return dict(read_matrices(rspecifier))


def assert_truncation_is_detected(path, read_object, *, final_newline_is_optional=False):
    """Truncate an archive at every byte. Only truncation between records may succeed, with the preceding records."""
    content = Path(path).read_bytes()
    keys = list(dict(read_records(f"ark:{path}", read_object)))
    record_ends = [content.index(key.encode() + b" ") for key in keys[1:]] + [len(content)]
    for size in range(len(content)):
        Path("truncated.ark").write_bytes(content[:size])
        records = read_records("ark:truncated.ark", read_object)
        lacks_only_newline = size + 1 in record_ends and content[:size].endswith(b"]")
        if size in record_ends:
            assert list(dict(records)) == keys[: record_ends.index(size) + 1]
        elif not (final_newline_is_optional and lacks_only_newline):
            with pytest.raises(InputError, match="truncated.ark"):
                list(records)


@pytest.mark.parametrize("matrix_format", COMMAND_BY_MATRIX_FORMAT)
def test_read_matrix_matches_copy_matrix(run_kaldi, matrix_format):
    for seed in range(3):
        write_ark("in.ark", make_matrices(seed, count=3, max_row_count=12))
        run_kaldi(f"{COMMAND_BY_MATRIX_FORMAT[matrix_format]}; copy-matrix ark:out.ark ark:plain.ark")
        actual = load_matrices("ark:out.ark")
        expected = load_matrices("ark:plain.ark")
        assert list(actual) == ["ü9", "ü8", "ü7"]
        assert list(expected) == list(actual)
        for key, expected_matrix in expected.items():
            tolerance = 2e-6 * np.abs(expected_matrix).max()
            if matrix_format == "method4":  # its fixed range of 65,535 limits the precision of float32
                tolerance += 1e-2
            np.testing.assert_allclose(actual[key], expected_matrix, rtol=0, atol=tolerance)


@pytest.mark.parametrize("matrix_format", COMMAND_BY_MATRIX_FORMAT)
def test_read_matrix_detects_truncation(run_kaldi, matrix_format):
    write_ark("in.ark", make_matrices(2, count=3, max_row_count=12))
    run_kaldi(COMMAND_BY_MATRIX_FORMAT[matrix_format])
    is_text = matrix_format == "text"
    assert_truncation_is_detected("out.ark", kaldi_objects.read_matrix, final_newline_is_optional=is_text)


@binary_and_text
def test_read_matrix_matches_post_to_feats(run_kaldi, options):
    Path("in.post").write_text(
        "a [ 3 0.9 7 0.1 ] [ 3 1 ] [ ] [ 1 0.5 0 0.5 ]\nb [ 2 1 ]\nc \nd [ 0 1 ] [ 1 1e-05 2 1 ]\n"
    )
    run_kaldi(f"copy-post ark:in.post {options}:out.ark")
    run_kaldi("grep -v '^c' in.post | post-to-feats --post-dim=8 ark:- ark:dense.ark")
    actual = load_matrices("ark:out.ark")
    for key, expected_matrix in load_matrices("ark:dense.ark").items():
        missing_column_count = 8 - actual[key].shape[1]
        np.testing.assert_array_equal(np.pad(actual[key], ((0, 0), (0, missing_column_count))), expected_matrix)
    assert actual["c"].size == 0
    assert_truncation_is_detected("out.ark", kaldi_objects.read_matrix)


@pytest.mark.parametrize("posterior_id", ["-1", "1048576", "nan", "1e99"])
def test_read_matrix_rejects_posterior_id_out_of_range(posterior_id):
    Path("in.post").write_text(f"a [ 0 1 ] [ {posterior_id} 1 ] \n")
    with pytest.raises(InputError, match="key a: a Posterior has an id outside"):
        load_matrices("ark:in.post")


@pytest.mark.parametrize(
    "content",
    [
        b"a [ 0 0.5\n 1e-05 2 ]\nb [ 1 2 ]\n",
        b"a  [\r\n  0 0.5 \r\n  1e-05 2 ]\r\n\r\nb  [\r\n 1 2 ]\r\n",
        b"\n  a\t[ 0 0.5 ; 1e-05 2 ]\n\n b [\n1 2\n]",
        b"\xef\xbb\xbfa\n[ 0 .5\n1E-5 +2 ]\nb [ 1 2 ]\n",
    ],
)
def test_read_matrix_accepts_text_layout_variants(content):
    Path("in.txt").write_bytes(content)
    actual = {key: matrix.tolist() for key, matrix in read_matrices("ark:in.txt")}
    assert actual == {"a": [[0, 0.5], [1e-5, 2]], "b": [[1, 2]]}


@pytest.mark.parametrize(
    "command",
    ["copy-feats ark:in.txt ark:out.ark", "copy-feats --compress=true ark:in.txt ark:out.ark", "cp in.txt out.ark"],
)
def test_read_matrix_accepts_empty_matrix(run_kaldi, command):
    Path("in.txt").write_text("a [ ]\nb [ 1 2 ]\n")
    run_kaldi(command)
    assert {key: matrix.size for key, matrix in read_matrices("ark:out.ark")} == {"a": 0, "b": 2}


def test_read_matrix_rejects_alignments(run_kaldi):
    run_kaldi("echo u 1 2 3 1 2 3 1 2 3 | copy-int-vector ark:- ark:out.ark")
    with pytest.raises(InputError, match="key u.*alignments"):
        load_matrices("ark:out.ark")


def test_read_matrix_rejects_vector(run_kaldi):
    run_kaldi("echo 'ua [ 0 0.5 ]' | copy-vector ark:- ark:out.ark")
    with pytest.raises(InputError, match="key ua.*found a vector"):
        load_matrices("ark:out.ark")


@pytest.mark.parametrize("rspecifier", ["ark:in.ark", "scp:in.scp"])
def test_read_matrix_never_loads_pickle(tmp_path, rspecifier):
    marker_path = tmp_path / "loaded"

    class FileCreator:
        def __reduce__(self):
            return open, (str(marker_path), "w")

    Path("in.ark").write_bytes(b"k PKL" + pickle.dumps(FileCreator()))
    Path("in.scp").write_text("k in.ark:2\n")
    with pytest.raises(InputError, match="key k.*pickle"):
        load_matrices(rspecifier)
    assert not marker_path.exists()


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))


@pytest.mark.parametrize(
    "header",
    [
        pytest.param(b"FM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), id="over-limit"),
        pytest.param(b"DM " + struct.pack("<bibi", 4, 2**15, 4, 2**15), id="at-limit"),
        pytest.param(b"FM " + struct.pack("<bibi", 4, -1, 4, 3), id="negative"),
        pytest.param(b"CM " + struct.pack("<ffii", 0, 1, 2**30, 2**30), id="compressed"),
        pytest.param(struct.pack("<bibi", 4, 2**30, 4, 2**30), id="posterior-length"),
        pytest.param(struct.pack("<bibibibf", 4, 1, 4, 1, 4, 2**30, 4, 1), id="posterior-id"),
    ],
)
def test_read_matrix_rejects_corrupt_header_without_allocating(run_tool, header):
    Path("in.ark").write_bytes(b"k \0B" + header + bytes(100))
    result = run_tool("compute-mtd", "ark:in.ark", "ark:out.ark", ok=False, preexec_fn=limit_memory)
    assert "key k" in result.stderr
    assert "memory" not in result.stderr


def test_read_matrix_reads_matrix_larger_than_one_chunk():
    matrix = np.arange(5_000_000, dtype=np.float32).reshape(-1, 50)
    write_ark("in.ark", {"large": matrix, "small": matrix[:1]})
    np.testing.assert_equal(load_matrices("ark:in.ark"), {"large": matrix, "small": matrix[:1]})


@binary_and_text
def test_read_tokens_reads_integer_vectors(run_kaldi, options):
    Path("in.int").write_text("ua 1 2 3\nub \nuc -7\n")
    run_kaldi(f"copy-int-vector ark:in.int {options}:out.ark")
    actual = dict(read_records("ark:out.ark", kaldi_objects.read_tokens))
    assert actual == {"ua": ["1", "2", "3"], "ub": [], "uc": ["-7"]}
    if options == "ark":  # a truncated line of text is a valid, shorter line
        assert_truncation_is_detected("out.ark", kaldi_objects.read_tokens)


@binary_and_text
def test_read_vector_reads_copy_vector_output(run_kaldi, options):
    Path("in.vec").write_text("ua [ 0 0.5 ]\nub [ 1e-05 2 ]\n")
    run_kaldi(f"copy-vector ark:in.vec {options}:out.ark")
    vectors = [vector for _, vector in read_records("ark:out.ark", kaldi_objects.read_vector)]
    np.testing.assert_allclose(vectors, [[0, 0.5], [1e-5, 2]])
    assert_truncation_is_detected("out.ark", kaldi_objects.read_vector)


@binary_and_text
def test_write_object_writes_scalars_that_kaldi_and_read_scalar_accept(run_kaldi, options):
    scalars = {"ua": 0.0, "ub": 1e-5, "uc": 3.0}
    with TableWriter(f"{options}:out.ark") as writer:
        for key, value in scalars.items():
            writer.write(key, value)
    scaled = run_kaldi("printf 'ub [ 1 1 ]\\nuc [ 1 1 ]\\n' | scale-post ark:- ark:out.ark ark,t:-")
    assert scaled.split() == ["ub", "[", "1", "1e-05", "]", "uc", "[", "1", "3", "]"]
    assert dict(read_records("ark:cat out.ark |", kaldi_objects.read_scalar)) == pytest.approx(scalars)
    assert_truncation_is_detected("out.ark", kaldi_objects.read_scalar)


@binary_and_text
@pytest.mark.parametrize("rspecifier", ["ark:out.ark", "scp:out.scp"])
def test_write_object_writes_matrices_that_kaldi_accepts(run_kaldi, options, rspecifier):
    matrices = make_matrices(1, count=6, max_row_count=30)
    with TableWriter(f"{options},scp:out.ark,out.scp") as writer:
        for key, matrix in matrices.items():
            writer.write(key, matrix)
        writer.write("empty", np.zeros((0, 3), np.float32))
    run_kaldi(f"copy-feats {rspecifier} ark:copy.ark")
    actual = load_matrices("ark:copy.ark")
    assert list(actual) == [*matrices, "empty"]
    for key, expected_matrix in matrices.items():
        np.testing.assert_allclose(actual[key], expected_matrix, rtol=1e-6)


TAG_FRAGMENTS = [b"\0B", b"FM ", b"DV ", b"CM ", b"CM2 ", b"CM3 "]
NUMBER_FRAGMENTS = [b"\4\1\0\0\0", b"\4\2\0\0\0", b"\2\0\0\0", b"\4", b"\x08", b"\xff" * 4]
TEXT_FRAGMENTS = [b"[", b"]", b" ", b"\n", b";", b"1", b"-2.5", b"nan", b"1e99", b"k ", b" ] \n"]
FRAGMENTS = st.sampled_from(TAG_FRAGMENTS + NUMBER_FRAGMENTS + TEXT_FRAGMENTS) | st.binary(max_size=6)


@settings(max_examples=1500)
@given(st.lists(FRAGMENTS, max_size=16))
def test_readers_return_value_or_raise_input_error_for_any_bytes(fragments):
    for read_object in (
        kaldi_objects.read_key,
        kaldi_objects.read_matrix,
        kaldi_objects.read_vector,
        kaldi_objects.read_scalar,
        kaldi_objects.read_tokens,
    ):
        stream = io.BufferedReader(io.BytesIO(b"".join(fragments)), buffer_size=8)
        try:
            value = read_object(stream)
        except InputError as error:
            assert "\n" not in str(error)
        else:
            if read_object is kaldi_objects.read_matrix:
                assert value.ndim == 2
