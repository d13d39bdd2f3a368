"""Converting a cut manifest to a Kaldi data directory."""

import pytest

from cuts_support import lhotse, make_audio_cut
from kaldi_mtd.corpus.cut_index import write_index
from kaldi_mtd.io.text import read_map


@pytest.fixture
def manifest(tmp_path):
    """One padded cut of 2 s, whose two supervisions are listed out of time order."""
    cut = make_audio_cut(tmp_path).truncate(duration=2)
    item = lhotse.supervision.AlignmentItem
    alignment = {"words": [item("SEE", 0.5, 0.2)], "phones": [item("S", 0.5, 0.1), item("IY", 0.6, 0.1)]}
    cut.supervisions = [
        lhotse.SupervisionSegment("a", "rec", 1, 1, text="COOK", speaker="bob b", custom={"dur": 3}),
        lhotse.SupervisionSegment("b", "rec", 0, 1, text="SEE", speaker="ann", alignment=alignment),
    ]
    path = tmp_path / "cuts.jsonl"
    lhotse.CutSet.from_cuts([cut.pad(duration=3).with_id("cut")]).to_file(path)
    return path


def test_write_index_merges_supervisions_in_time_order(manifest, tmp_path):
    write_index(manifest, tmp_path / "index", audio_reference=None)
    assert {path.name: path.read_text() for path in (tmp_path / "index").iterdir()} == {
        "text": "cut SEE COOK\n",
        "utt2spk": "cut ann+bob_b\n",
        "utt2dur": "cut 2.0\n",
        "utt2dur_custom": "cut 3\n",
        "supervision2cut": "b cut\na cut\n",
        "phones.ctm": "cut 1 0.500 0.100 S_B\ncut 1 0.600 0.100 IY\n",
    }


def test_write_index_refers_to_unpadded_audio_by_final_directory(manifest, tmp_path):
    write_index(manifest, tmp_path / "staging", audio_reference="exp/index")
    assert read_map(tmp_path / "staging/wav.scp") == {"cut": "exp/index/audio/0.wav"}
    assert lhotse.Recording.from_file(tmp_path / "staging/audio/0.wav").duration == 2
