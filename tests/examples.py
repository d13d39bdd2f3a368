"""Variants of the embedded example: repeated to any size, or with other ids, words and metadata."""

import math
import shutil

from support import ROOT

DECODE = "exp/tdnn/decode_test_noisy"
EXAMPLE_SIZE = 230  # test utterances


def make_scaled_example(recipe, size=EXAMPLE_SIZE, edit=None):
    """Create a recipe with `size` test utterances, and return its path. Each repetition has new speakers.

    `edit(file_name, key, value)` returns the key and the value to write, for each line of the test set's tables.
    """
    shutil.copytree(ROOT / "example", recipe)
    original_ids = [key for key, _ in _read_entries(recipe / "data/test_noisy/utt2spk")]
    repetition_count = math.ceil(size / len(original_ids))
    ids_by_prefix = {}
    for index in range(repetition_count):
        prefix = f"r{index:03}" if repetition_count > 1 else ""
        ids_by_prefix[prefix] = set(original_ids[: size - index * len(original_ids)])

    paths = [*recipe.glob("data/test_noisy/*"), *recipe.glob(f"{DECODE}/*")]
    paths.append(recipe / "exp/tdnn/posteriors/test_noisy.scp")
    for path in paths:
        if path.suffix not in (".ark", ".conf"):
            _repeat_table(path, ids_by_prefix, edit)
    return recipe


def _read_entries(path):
    parts = (line.partition(" ") for line in path.read_text().splitlines())
    return [(key, value) for key, _, value in parts]


def _repeat_table(path, ids_by_prefix, edit):
    entries = _read_entries(path)
    with path.open("w", encoding="utf-8", errors="surrogateescape") as stream:
        for prefix, selected_ids in ids_by_prefix.items():
            value_prefix = prefix if path.name == "utt2spk" else ""
            for key, value in entries:
                if key not in selected_ids:
                    continue
                entry = (prefix + key, value_prefix + value)
                print(*(edit(path.name, *entry) if edit else entry), file=stream)
