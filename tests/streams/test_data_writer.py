import pytest

from kaldi_mtd import InputError
from kaldi_mtd.streams import data_writer
from kaldi_mtd.streams.data_writer import MANIFEST_NAME, DataDirectoryWriter

FIRST_TABLES = {"text": {"b": "world", "a": "hello"}, "feats.scp": {"a": "1.ark:2"}, "utt2spk": {"a": "s", "b": "s"}}
SECOND_TABLES = {"text": {"a": "goodbye"}, "wav.scp": {"a": "a.wav"}, "utt2spk": {"a": "s"}}


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.fixture
def writer(tmp_path):
    """A writer whose directory holds FIRST_TABLES."""
    writer = DataDirectoryWriter(tmp_path / "best")
    writer.write_tables(FIRST_TABLES)
    return writer


def test_writer_sorts_tables(writer):
    assert (writer.directory / "text").read_text() == "a hello\nb world\n"


def test_rewrite_replaces_and_removes_recorded_files(writer):
    writer.validate_directory()
    writer.write_tables(SECOND_TABLES)
    files = read_files(writer.directory)
    assert files.keys() == {*SECOND_TABLES, MANIFEST_NAME}
    assert files["text"] == "a goodbye\n"


@pytest.mark.parametrize("name", ["cmvn.scp", "utt2age"])
def test_rewrite_keeps_unrecorded_table_and_warns(writer, name, caplog):
    (writer.directory / name).write_text("s user\n")
    writer.write_tables(SECOND_TABLES)
    assert (writer.directory / name).read_text() == "s user\n"
    assert f"{name} predates this selection" in caplog.text


def test_identical_rewrite_does_not_warn(writer, caplog):
    (writer.directory / "cmvn.scp").write_text("s user\n")
    writer.write_tables(FIRST_TABLES)
    assert not caplog.text


@pytest.mark.parametrize("name", ["text", "feats.scp", "wav.scp"], ids=["modified", "modified-obsolete", "unrecorded"])
def test_rewrite_changes_nothing_if_it_would_destroy_user_file(writer, name):
    (writer.directory / name).write_text("a user\n")
    expected = read_files(writer.directory)
    with pytest.raises(InputError, match=f"{name}: another program wrote or modified"):
        writer.write_tables(SECOND_TABLES)
    assert read_files(writer.directory) == expected


def test_rewrite_does_not_follow_symbolic_link(writer, tmp_path):
    target = (writer.directory / "text").rename(tmp_path / "text")
    (writer.directory / "text").symlink_to(target)
    with pytest.raises(InputError, match="not replaced"):
        writer.write_tables(SECOND_TABLES)
    assert target.read_text() == "a hello\nb world\n"


def test_validation_rejects_directory_without_manifest(tmp_path):
    (tmp_path / "utt2stream").write_text("a 1\n")
    with pytest.raises(InputError, match="name a new directory"):
        DataDirectoryWriter(tmp_path).validate_directory()


def test_rewrite_succeeds_after_interruption(writer, monkeypatch):
    open_atomic = data_writer.open_atomic

    def interrupt_at_last_table(path):
        if path.name == "utt2spk":
            raise KeyboardInterrupt
        return open_atomic(path)

    with monkeypatch.context() as patch:
        patch.setattr(data_writer, "open_atomic", interrupt_at_last_table)
        with pytest.raises(KeyboardInterrupt):
            writer.write_tables(SECOND_TABLES)
    writer.validate_directory()
    writer.write_tables(FIRST_TABLES)
    assert read_files(writer.directory).keys() == {*FIRST_TABLES, MANIFEST_NAME}
