"""Reading and rekeying transcripts."""

import pytest

import tiny
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.scoring.transcripts import Side, contains_references, key_by_utterance, read_transcripts


@pytest.mark.parametrize("source", ["text", "ark:text", "ark:cat text |"])
def test_read_transcripts_resolves_source_in_context(tmp_path, source):
    tiny.write(tmp_path / "text", ["u1 a b"])
    context = ShellContext(tmp_path)
    assert read_transcripts(source, context=context) == {"u1": ["a", "b"]}
    assert not contains_references(source, context=context)


def test_read_transcripts_returns_requested_side_of_recogs_file(tmp_path):
    tiny.write(tmp_path / "recogs", ["u1:\tref=['a b', '']", "u1:\thyp=[]", "u1:\ttimestamp_hyp=[0.1]"])
    context = ShellContext(tmp_path)
    assert contains_references("recogs", context=context)
    assert read_transcripts("recogs", Side.REFERENCE, context=context) == {"u1": ["a_b", "_"]}
    assert read_transcripts("recogs", Side.HYPOTHESIS, context=context) == {"u1": []}


def test_key_by_utterance_concatenates_supervisions_in_time_order(tmp_path):
    tiny.write(tmp_path / "utt2spk", ["cut1 ann", "cut2 ann"])
    tiny.write(tmp_path / "supervision2cut", ["second_id cut1", "first_id cut1"])
    transcripts = {"first_id": ["b"], "second_id": ["a"], "cut2": ["c"]}
    assert key_by_utterance(transcripts, "recogs", tmp_path) == {"cut1": ["a", "b"], "cut2": ["c"]}
