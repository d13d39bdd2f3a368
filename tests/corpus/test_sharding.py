"""Shards, and the storage files of manifests."""

import json

from hypothesis import given
from hypothesis import strategies as st

from kaldi_mtd.corpus.protocol import Utterance
from kaldi_mtd.corpus.sharding import ShardingPolicy, split_utterances
from kaldi_mtd.io.dependencies import list_manifest_dependencies
from kaldi_mtd.io.shell import ShellContext

SPEAKER_LISTS = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=60)


def make_utterances(speakers):
    return [Utterance(f"u{index:02}", speaker, None, None) for index, speaker in enumerate(speakers)]


@given(SPEAKER_LISTS, st.integers(1, 20))
def test_shards_keep_order_and_size_limit(speakers, shard_size):
    utterances = make_utterances(speakers)
    shards = split_utterances(utterances, ShardingPolicy(shard_size=shard_size))
    assert [utterance for shard in shards for utterance in shard] == utterances
    assert max(map(len, shards)) <= shard_size


@given(SPEAKER_LISTS, st.integers(1, 20))
def test_speaker_stays_in_one_shard_even_if_ids_interleave(speakers, shard_size):
    policy = ShardingPolicy(shard_size=shard_size, keeps_speakers_together=True)
    shards = split_utterances(make_utterances(speakers), policy)
    assert sum(map(len, shards)) == len(speakers)
    assert sum(len({utterance.speaker for utterance in shard}) for shard in shards) == len(set(speakers))


def test_storage_of_every_cut_is_a_dependency(tmp_path):
    def describe_cut(index):
        array = {"storage_type": "numpy_files", "storage_path": "arrays", "storage_key": f"{index}.npy"}
        return {
            "id": str(index),
            "features": {"storage_type": "lilcom_chunky", "storage_path": f"feats{index}.lca"},
            "recording": {"sources": [{"type": "file", "source": f"{index}.flac"}]},
            "custom": {"ctc": {"array": array}},
        }

    manifest = tmp_path / "cuts.jsonl"
    manifest.write_text("".join(f"{json.dumps(describe_cut(index))}\n" for index in range(300)))
    dependencies = set(list_manifest_dependencies(manifest, ShellContext(tmp_path)))
    assert {tmp_path / "feats299.lca", tmp_path / "299.flac", tmp_path / "arrays/299.npy"} <= dependencies
    assert len(dependencies) == 1 + 3 * 300
