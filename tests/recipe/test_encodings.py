"""Ids and metadata that are not UTF-8 pass through every stage and table tool byte for byte."""

import pytest

from examples import DECODE, make_scaled_example

LATIN1_SUFFIX = "\udce9"  # the byte 0xE9


@pytest.fixture(scope="module")
def recipe(run_sh, tmp_path_factory):
    def add_suffix(table_name, key, value):
        has_label = table_name in ("utt2spk", "utt2noise", "utt2gender")
        return key + LATIN1_SUFFIX, value + LATIN1_SUFFIX if has_label else value

    recipe = make_scaled_example(tmp_path_factory.mktemp("latin1") / "recipe", 230, add_suffix)
    (recipe / "exp/tdnn/decode_b").mkdir()
    options = (recipe / DECODE / "mtd.conf").read_text()
    (recipe / "exp/tdnn/decode_b/mtd.conf").write_text(options.replace(f"{DECODE}/hyp.txt", "data/test_noisy/text"))
    run_sh(recipe, "--stage", 3)
    return recipe


@pytest.mark.parametrize("name", ["measures.tsv", "per_utt.tsv", "predictions.tsv"])
def test_result_table_keeps_every_id(recipe, name):
    rows = (recipe / DECODE / "scoring_mtd" / name).read_bytes().splitlines()[1:]
    assert sum(row.split(b"\t")[0].endswith(b"\xe9") for row in rows) == 230


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (f"mtd-errors --data=data/test_noisy data/test_noisy/text {DECODE}/hyp.txt errors.tsv", "errors.tsv"),
        ("mtd-join --data=data/test_noisy {results}/post/utt2mu joined.tsv", "joined.tsv"),
        ("mtd-predict exp/tdnn/mtd/calibration.json {results}/measures.tsv predicted.tsv", "predicted.tsv"),
        ("mtd-triage --worst=5 {results}/predictions.tsv worst.list", "worst.list"),
        ("mtd-tree --target=word_errors --out-of=words {results}/per_utt.tsv tree", "tree/tree.txt"),
    ],
)
def test_tool_keeps_bytes_of_ids(recipe, run_tool, command, output):
    run_tool(*command.format(results=f"{DECODE}/scoring_mtd").split(), cwd=recipe)
    assert b"\xe9" in (recipe / output).read_bytes()


def test_comparison_accepts_ids(recipe, run_tool):
    output = run_tool("mtd-compare", DECODE, "exp/tdnn/decode_b", "comparison", cwd=recipe).stdout
    assert "decode_test_noisy makes 1,171 and decode_b makes 0" in output


def test_report_tool_accepts_ids(recipe, run_tool):
    assert "69.13" in run_tool("mtd-report", "--overview=all.html", DECODE, cwd=recipe).stdout
