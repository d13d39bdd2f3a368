"""Discovery on small directory trees, always from outside the recipe."""

import gzip

import numpy as np
import pytest

from kaldi_mtd import InputError
from kaldi_mtd.config.recipe import load_config_layers
from kaldi_mtd.discovery.candidates import NotFoundError
from kaldi_mtd.discovery.corpora import find_data_directory, find_original_data, select_training_sets
from kaldi_mtd.discovery.decode_files import list_lattice_files
from kaldi_mtd.discovery.decode_log import DecodeLog
from kaldi_mtd.discovery.graphs import find_graph_directory, find_lang_directory
from kaldi_mtd.discovery.ivectors import find_extractor, find_ivector_directory
from kaldi_mtd.discovery.recipe import Recipe
from kaldi_mtd.discovery.targets import find_targets
from kaldi_mtd.io.shell import ShellContext
from support import write_ark

KEYS = ("u1", "u2")


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve()


def write_files(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def write_data(root, name, feature_dim, keys=KEYS):
    """Write a data directory whose feats.scp holds paths relative to the recipe."""
    write_files(root, {f"{name}/utt2spk": "".join(f"{key} s\n" for key in keys)})
    script = root / name / "feats.scp"
    write_ark(root / name / "feats.ark", {key: np.ones((5, feature_dim), np.float32) for key in keys}, scp=str(script))
    script.write_text(script.read_text().replace(f"{root}/", ""))


def open_recipe(root):
    return Recipe(root, ShellContext(root))


def list_target_names(root, **options):
    layers = load_config_layers({"recipe": [str(root)], **options}, (), root)
    return [str(target.directory.relative_to(root)) for target in find_targets(open_recipe(root), layers)]


def test_decodes_are_told_from_other_directories_with_lattices(root):
    decodes = [
        "exp/a/decode_dev/lat.1.gz",
        "exp/a/decode_test/wer_10",
        "exp/b/own/mtd.conf",
        "zip/exp/greedy/recogs-x.txt",
    ]
    others = [
        "exp/a_denlats/lat.1.gz",
        "exp/a/decode_dev/scoring_mtd/decode/lat.1.gz",
        "exp/a/mtd/decode_sweep/mtd_backup/1/mtd.conf",
        "other_recipe/path.sh",
        "other_recipe/exp/a/decode/lat.1.gz",
    ]
    write_files(root, dict.fromkeys(decodes + others, ""))
    assert list_target_names(root) == [name.rpartition("/")[0] for name in decodes]


def test_decode_with_two_spellings_is_one_target(root):
    write_files(root, {"exp/tdnn/decode/lat.1.gz": ""})
    (root / "exp/best").symlink_to("tdnn")
    assert list_target_names(root) == ["exp/tdnn/decode"]
    assert list_target_names(root, decode_dir=["exp/best/decode", "exp/tdnn/decode"]) == ["exp/best/decode"]


def test_each_recogs_file_is_a_target(root):
    write_files(root, {"exp/greedy/recogs-clean.txt": "", "exp/greedy/recogs-other.txt": ""})
    assert list_target_names(root) == ["exp/greedy/mtd_clean", "exp/greedy/mtd_other"]


def test_model_dir_selects_its_decodes(root):
    write_files(root, dict.fromkeys(["exp/a/final.mdl", "exp/a/sub/decode/wer_9", "exp/b/decode/wer_9"], ""))
    assert list_target_names(root, model_dir=["exp/a"]) == ["exp/a/sub/decode"]


def test_partly_deleted_lattices_are_reported(root):
    write_files(root, {"decode/num_jobs": "2\n"})
    assert list_lattice_files(root / "decode") == []
    (root / "decode/lat.1.gz").write_bytes(gzip.compress(b""))
    with pytest.raises(NotFoundError, match="lat.2.gz is missing"):
        list_lattice_files(root / "decode")


@pytest.mark.parametrize(
    ("feature_dim", "decode_name", "expected"),
    [
        (13, "decode_test", "data/test"),
        (40, "decode_test", "data/test_hires"),
        (40, "decode_test_noisy", "data/test_noisy_hires"),
    ],
)
def test_data_is_chosen_by_feature_dimension_and_name(root, feature_dim, decode_name, expected):
    write_data(root, "data/test", 13)
    write_data(root, "data/test_hires", 40)
    write_data(root, "data/test_noisy_hires", 40)
    write_data(root, "data/train_hires", 40, keys=["u3"])
    assert find_data_directory(open_recipe(root), root / "decode", {"u1"}, feature_dim, decode_name) == root / expected


def test_ambiguous_data_is_resolved_only_by_the_log(root):
    write_data(root, "data/one", 13)
    write_data(root, "data/two", 13)
    with pytest.raises(InputError, match="data/one, .*data/two; choose with --data"):
        find_data_directory(open_recipe(root), root / "decode", {"u1"}, 13, "decode")
    write_files(
        root, {"decode/log/decode.1.log": '# gmm-latgen-faster "ark:apply-cmvn scp:data/two/split4/1/feats.scp"'}
    )
    assert find_data_directory(open_recipe(root), root / "decode", {"u1"}, 13, "decode") == root / "data/two"


def test_new_recipe_object_sees_changed_files(root):
    write_data(root, "data/test", 13)
    assert open_recipe(root).read_feature_dim(root / "data/test") == 13
    write_data(root, "data/test", 40)
    assert open_recipe(root).read_feature_dim(root / "data/test") == 40


@pytest.mark.parametrize(("copy_duration", "is_original"), [("2.01", True), ("2.2", False)])
def test_originals_must_be_as_long_as_their_copies(root, copy_duration, is_original):
    write_data(root, "data/clean", 13, keys=["u1"])
    write_data(root, "data/noisy", 13, keys=["n-u1"])
    tables = {"clean/utt2dur": "u1 2.0", "noisy/utt2dur": f"n-u1 {copy_duration}", "noisy/utt2uniq": "n-u1 u1"}
    write_files(root / "data", tables)
    expected = root / "data/clean" if is_original else None
    assert find_original_data(open_recipe(root), root / "data/noisy") == expected


def test_data_directory_has_no_cuts_to_preview(root):
    write_data(root, "data/train", 13)
    assert open_recipe(root).preview_cuts(root / "data/train") == []


def test_training_sets_are_ordered_by_size(root):
    write_files(root, {"train_2k/utt2spk": "a", "train/utt2spk": "aaa", "dev/utt2spk": "aaaa"})
    assert select_training_sets(sorted(root.iterdir(), reverse=True)) == [root / "train", root / "train_2k"]


@pytest.mark.parametrize(("decode_name", "expected"), [("decode_tg_dev", "graph_tg"), ("decode_dev", "graph")])
def test_graph_is_chosen_by_decode_name(root, decode_name, expected):
    write_files(root, {"m/graph/words.txt": "a 1", "m/graph_tg/words.txt": "b 1", "m/graph_bg/words.txt": "c 1"})
    assert find_graph_directory(open_recipe(root), root / "m" / decode_name, root / "m") == root / "m" / expected


def test_lang_has_model_phones_and_graph_words(root):
    langs = {"lang": ("B 1", "x 1"), "lang_nosp": ("A 1", "y 1"), "lang_test": ("A 1\n#0 2", "x 1")}
    for name, (phones, words) in langs.items():
        write_files(root / "data" / name, {"phones.txt": phones, "words.txt": words, "L.fst": ""})
    write_files(root, {"m/phones.txt": "A 1", "m/graph/words.txt": "x 1"})
    assert find_lang_directory(open_recipe(root), root / "m/graph", root / "m/phones.txt") == root / "data/lang_test"


def test_ivectors_and_extractor_must_match_the_model(root):
    write_data(root, "data/test_hires", 40)
    for name in ("old", "right"):
        contents = {"extractor/final.ie": "", "ivectors_test/ivector_online.scp": "u1 x\nu2 x\n"}
        write_files(root / "exp" / name, contents | {"extractor/final.ie.id": name, "ivectors_test/final.ie.id": name})
    write_files(root, {"exp/m/final.ie.id": "right"})
    recipe = open_recipe(root)
    assert find_ivector_directory(recipe, root / "data/test_hires", root / "exp/m") == root / "exp/right/ivectors_test"
    assert find_extractor(recipe, root / "exp/m") == root / "exp/right/extractor"


def test_decode_log_gives_options_of_the_decoder(root):
    command = (
        "# nnet3-latgen-faster --frames-per-chunk=140 --extra-left-context=40 --beam=15.0 --acoustic-scale=1.0 "
        'exp/m/final.mdl "ark,s,cs:apply-cmvn scp:data/test/feats.scp ark:- | splice-feats ark:- ark:- |" '
        '"ark:|lattice-scale --acoustic-scale=10.0 ark:- ark:- | gzip -c >lat.1.gz"'
    )
    log = DecodeLog(command, root)
    assert log.network_options == ["--frames-per-chunk=140", "--extra-left-context=40"]
    assert log.search_options == {"beam": "15.0", "acoustic-scale": "1.0"}
    assert log.acoustic_scale == 0.1
    assert log.feature_programs == {"apply-cmvn", "splice-feats"}
    assert log.model_file == root / "exp/m/final.mdl"
