"""Option parsing and precedence."""

import re
from dataclasses import fields

import pytest

from kaldi_mtd import AnalysisConfig, InputError
from kaldi_mtd.api.analysis import AnalysisOptions
from kaldi_mtd.config.files import load_recipe_environment
from kaldi_mtd.config.recipe import load_config_layers


@pytest.fixture
def recipe(tmp_path):
    root = tmp_path / "recipe"
    for name in ("mtd/conf", "mtd/steps_mtd", "exp/decode", "data/test"):
        (root / name).mkdir(parents=True)
    return root


def resolve_config(recipe, *, plugin_conf="", decode_conf="", config_files=(), directory=None, **options):
    (recipe / "mtd/conf/mtd.conf").write_bytes(plugin_conf.encode())
    (recipe / "exp/decode/mtd.conf").write_bytes(decode_conf.encode())
    texts = {name: [value] if isinstance(value, str) else value for name, value in options.items()}
    layers = load_config_layers({"recipe": [str(recipe)], **texts}, config_files, directory or recipe)
    return layers.resolve_config(recipe / "exp/decode")


@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("floor", ("0.1", "0.2", "0.3"), (0.001, 0.1, 0.2, 0.3)),
        ("train_utts", ("1", "2", "1000"), (1000, 1, 2, 1000)),
        ("input", ("logits", "posteriors", "auto"), ("auto", "logits", "posteriors", "auto")),
    ],
)
def test_each_layer_overrides_the_previous_one(recipe, name, texts, expected):
    plugin_conf = f"{name}={texts[0]}\n"
    decode_conf = f"--{name.replace('_', '-')}={texts[1]}\n"
    configs = [
        resolve_config(recipe),
        resolve_config(recipe, plugin_conf=plugin_conf),
        resolve_config(recipe, plugin_conf=plugin_conf, decode_conf=decode_conf),
        resolve_config(recipe, plugin_conf=plugin_conf, decode_conf=decode_conf, **{name: texts[2]}),
    ]
    assert tuple(getattr(config, name) for config in configs) == expected


def test_config_file_ranks_between_decode_file_and_command_line(recipe):
    (recipe / "my.conf").write_text("floor=0.2\nseed=7\n")
    config = resolve_config(recipe, decode_conf="--floor=0.1\n", config_files=["my.conf"], seed="8")
    assert (config.floor, config.seed) == (0.2, 8)


def test_settings_file_is_evaluated_as_shell(recipe):
    plugin_conf = '\ufeffbase=data\r\ndata=$base/test   # comment\r\nsnrs="5 -5"\r\nlang=\r\n'
    config = resolve_config(recipe, plugin_conf=plugin_conf)
    assert (config.data, config.snrs, config.lang) == (recipe / "data/test", (-5.0, 5.0), None)


def test_environment_variables_are_not_options(recipe, monkeypatch):
    monkeypatch.setenv("floor", "0.5")
    assert resolve_config(recipe, plugin_conf="seed=1\n").floor == 0.001


def test_metadata_files_of_all_layers_are_used(recipe):
    for name in ("a.csv", "b.csv", "c.csv"):
        (recipe / name).touch()
    config = resolve_config(
        recipe, plugin_conf="metadata=a.csv", decode_conf="--metadata=b.csv", metadata=["c.csv", "a.csv"]
    )
    assert config.metadata == ("a.csv", "b.csv", "c.csv")


def test_metadata_of_config_file_and_command_line_are_both_used(recipe):
    for name in ("a.csv", "b.csv"):
        (recipe / name).touch()
    (recipe / "my.conf").write_text("metadata=a.csv\n")
    assert resolve_config(recipe, config_files=["my.conf"], metadata="b.csv").metadata == ("a.csv", "b.csv")


def test_overridden_path_need_not_exist(recipe):
    config = resolve_config(recipe, plugin_conf="data=gone", decode_conf="--data=gone", data="data/test")
    assert config.data == recipe / "data/test"


def test_relative_path_starts_at_recipe_and_then_at_invocation_directory(recipe, tmp_path):
    (tmp_path / "classes.txt").touch()
    assert (
        resolve_config(recipe, directory=tmp_path, phone_classes="classes.txt").phone_classes
        == tmp_path / "classes.txt"
    )
    (recipe / "classes.txt").touch()
    assert (
        resolve_config(recipe, directory=tmp_path, phone_classes="classes.txt").phone_classes == recipe / "classes.txt"
    )


def test_path_through_link_to_recipe_is_inside_recipe(recipe, tmp_path):
    (tmp_path / "link").symlink_to(recipe)
    assert resolve_config(recipe, data=str(tmp_path / "link/data/test")).data == recipe / "data/test"


def test_training_data_may_start_with_none(recipe):
    (recipe / "nonenglish/train").mkdir(parents=True)
    assert resolve_config(recipe, train_data="nonenglish/train").train_data == "nonenglish/train"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stage": "9"}, "--stage: expected an integer from 0 to 8, got '9'"),
        ({"stage": "5", "stop_stage": "4"}, "--stage 5 is after --stop-stage 4"),
        ({"floor": "nan"}, "--floor: expected a number"),
        ({"alarm": "35"}, "write 35% as 0.35"),
        ({"unit": "phone"}, "expected one of word, char"),
        ({"data": "gone"}, "--data: gone does not exist"),
        ({"decode_conf": "--flor=1"}, "exp/decode/mtd.conf: unknown option --flor"),
        ({"calibration": "exp"}, "--calibration: expected a file"),
        ({"decode_conf": "--cmd=queue.pl"}, "--cmd applies to a whole run"),
        ({"decode_conf": "--stage=3"}, "--stage applies to a whole run"),
        ({"plugin_conf": "floor = 0.1"}, "floor: command not found; write each setting as name=value"),
        ({"plugin_conf": "nj=0"}, "conf/mtd.conf: --nj: expected an integer of at least 1"),
    ],
)
def test_invalid_option_is_named_with_its_file(recipe, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        resolve_config(recipe, **arguments)


def test_keywords_of_analyze_are_the_fields_of_the_config():
    assert set(AnalysisOptions.__annotations__) == {"config", *(field.name for field in fields(AnalysisConfig))}


def test_recipe_environment_has_path_and_unexported_decode_cmd(recipe):
    (recipe / "path.sh").write_text("echo hello\nexport PATH=$PWD/utils:$PATH\nfalse\n")
    (recipe / "cmd.sh").write_text('decode_cmd="queue.pl --mem 2G"\n')
    environment = load_recipe_environment(recipe)
    assert environment["PATH"].startswith(f"{recipe}/utils:")
    assert environment["decode_cmd"] == "queue.pl --mem 2G"


def test_path_script_that_exits_is_an_error(recipe):
    (recipe / "path.sh").write_text("exit 1\n")
    with pytest.raises(InputError, match="path.sh exited with status 1"):
        load_recipe_environment(recipe)
