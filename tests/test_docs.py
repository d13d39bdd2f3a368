"""The `sh` and `python` blocks of the docs run as written, in the tiny recipe, and give the right results.

A `text` block directly after a code block is its expected stdout, with "..." as a wildcard. RESULT_CHECKS holds
further checks of what a page's blocks print and write.
"""

import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import tiny
from docs_support import matches_output, parse_code_blocks
from kaldi_mtd.io.text import read_map
from support import ROOT, compute_reference_mu, make_posteriors, parse_error_totals, read_rows, write_ark

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
CODE_BLOCKS = {name: parse_code_blocks(path.read_text()) for name, path in PAGES.items()}
PYTHON_PREAMBLE = "import kaldi_mtd, pandas as pd\n"
NEW_UTTERANCE_COUNT = 16

# Gives the tiny recipe the directory names that the pages use. exp/tdnn is the same model at another LM weight.
RENAME_DIRECTORIES = f"""
cp -r exp/mono exp/tdnn
cp -r exp/mono/graph exp/mono/graph_phone
mv exp/mono exp/tri1
report=exp/tdnn/decode_test/wer_14_0.5
rm exp/tdnn/decode_test/wer_9_0.5
echo "$(grep WER $report) $report" >exp/tdnn/decode_test/scoring_kaldi/best_wer
mkdir data/new noise
for name in wav.scp utt2spk; do head -{NEW_UTTERANCE_COUNT} data/test/$name >data/new/$name; done
"""


def write_example_tables(recipe):
    """Write the posteriors and tables that the pages name. Errors fall as the posteriors get sharper."""
    speakers = read_map(recipe / "data/test/utt2spk")
    rows = pd.DataFrame({"speaker": speakers}).rename_axis("utt")
    rows["sharpness"] = np.random.default_rng(0).uniform(2, 7, len(rows))
    posteriors = [
        (key, make_posteriors(300, seed=index, sharpness=sharpness))
        for index, (key, sharpness) in enumerate(rows.sharpness.items())
    ]
    for name, entries in (("dev", posteriors), ("new", posteriors[:NEW_UTTERANCE_COUNT])):
        write_ark(recipe / f"{name}_post.ark", dict(entries), scp=str(recipe / f"{name}_post.scp"))
    errors = (30 - 4 * rows.sharpness).round().astype(int)
    rows[["speaker"]].assign(errors=errors, length=30).to_csv(recipe / "dev_errors.tsv", sep="\t")
    rows.assign(word_errors=errors, words=30).to_csv(recipe / "per_utt.tsv", sep="\t")
    rows.assign(error=errors > 12).to_csv(recipe / "phones.tsv", sep="\t")


@pytest.fixture(scope="module")
def analyzed_recipe(built_recipe, run_kaldi, run_tool, tmp_path_factory):
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("docs") / "recipe")
    run_kaldi(RENAME_DIRECTORIES, cwd=recipe)
    random = np.random.default_rng(0)
    for name in ("babble", "rain"):
        soundfile.write(recipe / f"noise/{name}.flac", random.normal(size=4 * tiny.RATE) / 9, tiny.RATE)
    write_example_tables(recipe)
    run_tool("mtd-install", recipe)
    tiny.write(recipe / "mtd/conf/mtd.conf", ["snrs=5"])  # for speed: one copy per noise instead of five
    run_tool("mtd/run.sh", cwd=recipe)
    return recipe


def read_best_wer(recipe, model_name):
    """Return Kaldi's own error totals."""
    return parse_error_totals((recipe / f"exp/{model_name}/decode_test/scoring_kaldi/best_wer").read_text())


def list_printed_rows(output, label):
    """Return the other fields of each line whose first field is `label`."""
    rows = (line.split() for line in output.splitlines())
    return [fields[1:] for fields in rows if fields[:1] == [label]]


def check_printed_wer(recipe, output):
    totals = read_best_wer(recipe, "tdnn")
    printed_rates = {fields[0] for fields in list_printed_rows(output, "exp/tdnn/decode_test")}
    assert printed_rates == {f"{100 * totals.errors / totals.reference_length:.2f}"}


def check_recipes_page(recipe, output):
    assert parse_error_totals(output) == read_best_wer(recipe, "tri1")


def check_tools_page(recipe, output):
    expected = parse_error_totals((recipe / "exp/tri1/decode_test/wer_9_0.5").read_text())
    assert parse_error_totals(output) == expected
    assert read_rows(recipe / "joined.tsv").errors.sum() == expected.errors


def check_method_page(recipe, output):
    logits = 4 * np.random.default_rng(0).normal(size=(150, 32))
    posteriors = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    duration, mu, _ = map(float, output.split())
    assert duration == pytest.approx(3.0)
    assert mu == pytest.approx(compute_reference_mu(posteriors), rel=0.01)  # independent frames have a flat curve


def check_prediction_page(recipe, output):
    check_printed_wer(recipe, output)
    new_ids = list(read_map(recipe / "data/new/utt2spk"))
    scored = read_rows(recipe / "exp/tdnn/decode_test/scoring_mtd/per_utt.tsv").loc[new_ids]
    (printed_row,) = list_printed_rows(output, "exp/tdnn/mtd_new")
    _, low, high = map(float, re.findall(r"[\d.]+", printed_row[4]))
    assert low < 100 * scored.word_errors.sum() / scored.words.sum() < high

    actual = read_rows(recipe / "dev_errors.tsv").loc[new_ids]
    predicted_rates = read_rows(recipe / "predictions.tsv").predicted
    assert (predicted_rates - actual.errors / actual.length).abs().mean() < 0.03
    assert set(read_map(recipe / "worst.list")) == set(predicted_rates.nlargest(2).index)


def check_trees_page(recipe, output):
    check_printed_wer(recipe, output)
    assert "sharpness <=" in output
    # The class `error` is true exactly where sharpness is below 4.375.
    threshold = float(re.search(r"sharpness <= ([\d.]+\d)", (recipe / "out/tree.txt").read_text())[1])
    assert threshold == pytest.approx(4.375, abs=0.15)
    extra_error_count = read_best_wer(recipe, "tdnn").errors - read_best_wer(recipe, "tri1").errors
    assert re.search(rf"words: .*gmm beats tdnn.* {extra_error_count} more", output)
    assert f" {extra_error_count} more" in " ".join((recipe / "out/compare_words.txt").read_text().split())


def check_report_page(recipe, output):
    check_printed_wer(recipe, output)
    overview = (recipe / "both.html").read_text()
    assert "exp/tri1/decode_test" in overview
    assert "exp/tdnn/decode_test" in overview


def check_paper_page(recipe, output):
    assert "704 utterances, 11 conditions" in output
    rows = read_rows(recipe / "exp/tdnn/mtd/decode_test_sweep/scoring_mtd/per_utt.tsv")
    (group_sizes,) = list_printed_rows(output, "utterances")
    assert sum(map(int, group_sizes[2:])) == len(rows)
    for measure in ("mu_post", "mu_plp"):
        columns = rows[[measure, "per"]]
        centered = columns - columns.groupby(rows.condition).transform("mean")
        groups = [columns, centered, columns[rows.duration < 2]]
        expected = [f"{abs(group[measure].corr(group.per)):.3f}" for group in groups]
        assert list_printed_rows(output, measure)[0][:3] == expected


RESULT_CHECKS = {
    "README.md": check_printed_wer,
    "method.md": check_method_page,
    "paper.md": check_paper_page,
    "prediction.md": check_prediction_page,
    "recipes.md": check_recipes_page,
    "report.md": check_report_page,
    "tools.md": check_tools_page,
    "trees.md": check_trees_page,
}


@pytest.mark.parametrize("page_name", [name for name, blocks in CODE_BLOCKS.items() if blocks])
def test_code_blocks_give_expected_results(page_name, analyzed_recipe, run_kaldi, run_tool, tmp_path):
    recipe = shutil.copytree(analyzed_recipe, tmp_path / "recipe")
    outputs = []
    for block in CODE_BLOCKS[page_name]:
        if block.language == "sh":
            output = run_kaldi(block.code, cwd=recipe)
        else:
            output = run_tool(sys.executable, "-c", PYTHON_PREAMBLE + block.code, cwd=recipe).stdout
        if block.expected_output is not None:
            assert matches_output(block.expected_output, output), f"{block.code}printed:\n{output}"
        outputs.append(output)
    if page_name in RESULT_CHECKS:
        RESULT_CHECKS[page_name](recipe, "".join(outputs))


@pytest.mark.parametrize("page_name", ["README.md", "recipes.md", "tools.md", "prediction.md", "trees.md"])
def test_main_page_has_checked_results(page_name):
    blocks = CODE_BLOCKS[page_name]
    assert blocks
    assert page_name in RESULT_CHECKS or any(block.expected_output for block in blocks)


def test_only_adjacent_text_block_is_expected_output():
    markdown = "```sh\necho a\n```\n\n```text\na\n```\n```python\nprint()\n```\nProse.\n```text\nb\n```\n"
    assert parse_code_blocks(markdown) == [("sh", "echo a\n", "a\n"), ("python", "print()\n", None)]


@pytest.mark.parametrize(
    ("output", "is_match"),
    [("%WER  3.1 [ 5 ]\n", True), ("%WER 31 [ 5 ]\n", False), ("%WER 3.1 [ 5 ]\nmore\n", False), ("", False)],
)
def test_expected_output_has_wildcards(output, is_match):
    assert matches_output("%WER 3.... [ 5 ]\n", output) == is_match


@pytest.mark.parametrize("page_name", PAGES)
def test_relative_links_resolve(page_name):
    page = PAGES[page_name]
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
