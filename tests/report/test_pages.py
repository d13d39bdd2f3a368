"""Stage 8 through run.sh, read in Chromium. The example's ids, words and metadata are given markup and formulas."""

import csv
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

from examples import DECODE, make_scaled_example
from kaldi_mtd.report import page, utterances
from kaldi_mtd.results.set_result import SetResult
from support import require_dependency

MARKUP = "</script><img/src=x/onerror=alert(1)>\"'&amp;{{7*7}}"
FORMULA = '=HYPERLINK("x")'
NOISE_NAMES = {"babble": '_$\\x$<b>"é', "rain": "雨шум&"}
OTHER_DECODE = "exp/other/decode_test_noisy"
UNSCORED_SET = "exp/tdnn/mtd_new"
UTTERANCE_COUNT = 150
ROWS_PER_PAGE = 25
WIDE_TERMINAL = os.environ | {"COLUMNS": "400"}  # so that the top finding is not truncated
FIGURE_NAMES = [
    "by_length",
    "change_mu_feats",
    "change_mu_post",
    "change_mu_sd",
    "confusions",
    "curves_feats",
    "curves_post",
    "predicted",
]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    recipe: Path
    output_directory: Path
    scored_run: subprocess.CompletedProcess
    unscored_run: subprocess.CompletedProcess

    @property
    def results_directory(self):
        return self.output_directory / DECODE / "scoring_mtd"

    @property
    def page(self):
        return self.results_directory / "report.html"

    @property
    def overview(self):
        return self.output_directory / "exp/mtd/report.html"

    def read_json(self, name):
        return json.loads((self.results_directory / name).read_text())

    def read_summary(self):
        lines = (self.results_directory / "summary").read_text().splitlines()
        return dict(line.split()[:2] for line in lines)


def insert_special_characters(table_name, key, value):
    if table_name in ("text", "hyp.txt"):
        special_words = {"10": MARKUP, "1": FORMULA}
        value = " ".join(special_words.get(word, f"слово{word}") for word in value.split())
    replacements = {
        "utt2noise": NOISE_NAMES.get(value, value),
        "utt2corpus": FORMULA,
        "utt2gender": MARKUP,
        "utt2age": "-007",
    }
    return f'={key}<i>"', replacements.get(table_name, value)


def write_other_decode(recipe):
    """Add a decode that has no errors in rain, and one more insertion everywhere else."""
    references = (recipe / "data/test_noisy/text").read_text().splitlines()
    hypotheses = (recipe / DECODE / "hyp.txt").read_text().splitlines()
    lines = [
        reference if "-rain" in reference else f"{hypothesis} x"
        for reference, hypothesis in zip(references, hypotheses, strict=True)
    ]
    directory = recipe / OTHER_DECODE
    directory.mkdir(parents=True)
    (directory / "hyp.txt").write_text("\n".join(lines) + "\n")
    (directory / "mtd.conf").write_text(f"--hyp={OTHER_DECODE}/hyp.txt\n--posteriors=none\n--train-data=none\n")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def analysis(run_sh, tmp_path_factory):
    """A run on two decodes of one set, and a second run on the set's audio without transcripts."""
    root = tmp_path_factory.mktemp("report")
    recipe = make_scaled_example(root / "recipe", UTTERANCE_COUNT, insert_special_characters)
    write_other_decode(recipe)
    unscored_data = shutil.copytree(recipe / "data/test_noisy", root / "new", ignore=shutil.ignore_patterns("text"))
    decode_options = (recipe / DECODE / "mtd.conf").read_text().split()
    posterior_options = [option for option in decode_options if re.search("posteriors|silence", option)]
    original_files = read_files(recipe)

    output_directory = root / "out #1"  # a link to it needs percent-encoding
    options = ["--out-dir", output_directory, "--nj", 1]
    scored_run = run_sh(recipe, *options, env=WIDE_TERMINAL)
    unscored_run = run_sh(recipe, *options, "--model-dir", "exp/tdnn", "--data", unscored_data, *posterior_options)
    assert read_files(recipe) == original_files
    return Analysis(recipe=recipe, output_directory=output_directory, scored_run=scored_run, unscored_run=unscored_run)


@pytest.fixture(scope="module")
def table(analysis):
    return pd.read_table(analysis.results_directory / "per_utt.tsv", dtype={"age": str})


def read_column(tab, table_name, heading):
    column_number = tab.locator(f"#table-{table_name} th").all_text_contents().index(heading) + 1
    return tab.locator(f"#table-{table_name} tr.row td:nth-child({column_number})").all_text_contents()


def read_visible_ids(tab):
    return read_column(tab, "utterances", "utterance")


def read_match_count(tab):
    return int(tab.inner_text("#table-utterances [role=status]").split(" of ")[1])


def format_wer(rows):
    return f"{rows['word_errors'].sum() / rows['words'].sum():.1%}"


def test_terminal_table_agrees_with_stored_results(analysis):
    summary = analysis.read_summary()
    predicted = analysis.read_json("prediction.json")["targets"]["wer"]["set"]["predicted"]
    [line] = [line for line in analysis.scored_run.stdout.splitlines() if line.startswith(DECODE)]
    assert line.split()[1:5] == [summary[label] for label in ("%WER", "%PER", "%MU_POST", "%DEGRADATION_POST")]
    assert f" {100 * predicted:.1f}[" in line
    assert analysis.read_json("tree_without_mu.json")["findings"][0]["rule"] in line
    assert str(analysis.overview) in analysis.scored_run.stderr


def test_verdict_agrees_with_stored_results(analysis, table, open_page):
    predicted = analysis.read_json("prediction.json")["targets"]["wer"]["set"]["predicted"]
    rule = analysis.read_json("tree_without_mu.json")["findings"][0]["rule"]
    with open_page(analysis.page) as tab:
        wer_card, _, predicted_card, degradation_card = tab.locator(".card > b").all_text_contents()
        assert wer_card == format_wer(table)
        assert predicted_card == f"{predicted:.1%}"
        assert degradation_card == f"{float(analysis.read_summary()['%DEGRADATION_POST']):.1f}%"
        assert rule.replace("<=", "≤") in tab.inner_text(".findings")


def test_condition_table_has_pooled_rates_in_natural_order(analysis, table, open_page):
    with open_page(analysis.page) as tab:
        names = read_column(tab, "conditions", "condition")
        rates = [cell.split()[0] for cell in read_column(tab, "conditions", "WER")]
    assert dict(zip(names, rates, strict=True)) == {name: format_wer(rows) for name, rows in table.groupby("condition")}
    assert [name.split()[1] for name in names[:5]] == ["0", "5", "10", "15", "20"]


def test_confusion_matrix_shows_every_count(analysis, open_page):
    stored_counts = analysis.read_json("tree_confusion.json")["matrix"]["counts"]
    with open_page(analysis.page) as tab:
        cells = tab.locator(".matrix td[style]").all_text_contents()
    assert sum(map(int, cells)) == sum(map(sum, stored_counts))


@pytest.mark.parametrize("width", [1280, 360])
def test_utterance_table_sorts_and_pages(analysis, table, open_page, width):
    ascending_ids = list(table.sort_values("mu_post")["utt"])
    descending_ids = list(table.sort_values("mu_post", ascending=False)["utt"])
    with open_page(analysis.page, width) as tab:
        assert read_column(tab, "utterances", "WER")[0] == f"{table['wer'].max():.1%}"
        tab.click("#table-utterances th:has-text('mu_post')")
        assert read_visible_ids(tab) == ascending_ids[:ROWS_PER_PAGE]
        tab.click("#table-utterances th:has-text('mu_post')")
        assert read_visible_ids(tab) == descending_ids[:ROWS_PER_PAGE]
        tab.click("#table-utterances >> text=next")
        assert read_visible_ids(tab) == descending_ids[ROWS_PER_PAGE : 2 * ROWS_PER_PAGE]

        tab.click("#table-utterances th:has-text('snr')")  # numbers stored as text; empty for clean speech
        snrs = list(map(float, read_column(tab, "utterances", "snr")))
        assert snrs == sorted(table["snr"].dropna())[:ROWS_PER_PAGE]


@pytest.mark.parametrize("width", [1280, 360])
def test_utterance_table_searches_text_and_compares_columns(analysis, table, open_page, width):
    is_rain = table["noise"] == NOISE_NAMES["rain"]
    expected_masks = {
        "ШУМ": is_rain,
        "шум wer<=50": is_rain & (table["wer"] <= 0.5),
        "wer>50%": table["wer"] > 0.5,
        "snr=5": table["snr"] == 5,
    }
    with open_page(analysis.page, width) as tab:
        for query, expected_mask in expected_masks.items():
            tab.fill("#table-utterances input", query)
            assert expected_mask.any()
            assert read_match_count(tab) == expected_mask.sum()
        tab.fill("#table-utterances input", "[no such (text")
        assert read_visible_ids(tab) == []


@pytest.mark.parametrize("width", [1280, 360])
def test_speaker_button_filters_utterances_until_cleared(analysis, table, open_page, width):
    with open_page(analysis.page, width) as tab:
        tab.fill("#table-utterances input", "a search that the filter must clear")
        speaker = read_column(tab, "speakers", "speaker")[0]
        tab.click(f"#table-speakers >> text={speaker}")
        assert sorted(read_visible_ids(tab)) == sorted(table.loc[table["speaker"] == speaker, "utt"])
        tab.click(".chip:visible")
        assert read_match_count(tab) == UTTERANCE_COUNT


@pytest.mark.parametrize("level", ["word", "phone"])
def test_alignments_mark_the_counted_errors(analysis, table, open_page, level):
    count_marked_steps = "alignments => alignments.map(steps => steps.querySelectorAll('[class]').length)"
    with open_page(analysis.page) as tab:
        tab.click("#table-utterances th:has-text('seconds')")
        tab.select_option("#table-utterances select", f"show {level}s")
        expected_counts = table.set_index("utt").loc[read_visible_ids(tab), f"{level}_errors"]
        assert tab.locator(".steps").evaluate_all(count_marked_steps) == list(expected_counts)


def test_tree_folds_and_unfolds(analysis, open_page):
    nodes = analysis.read_json("tree_phones.json")["nodes"]
    leaf_count = sum(not node["children"] for node in nodes)
    assert leaf_count > 1
    with open_page(analysis.page) as tab:
        tab.click("#tree-phones >> text='Fold all'")
        assert tab.locator("#tree-phones .node:visible").count() == 1
        tab.click("#tree-phones summary")
        tab.wait_for_selector("#tree-phones .branches .node")
        assert tab.locator("#tree-phones .node:visible").count() == 1 + len(nodes[0]["children"])
        tab.click("#tree-phones >> text='Unfold all'")
        assert tab.locator("#tree-phones .leaf:visible").count() == leaf_count


def test_leaves_and_findings_select_their_utterances(analysis, open_page):
    last_leaf = analysis.read_json("tree_phones.json")["nodes"][-1]
    examples = analysis.read_json("tree_words.json")["findings"][0]["examples"]
    with open_page(analysis.page) as tab:
        tab.click("#tree-phones >> text='Unfold all'")
        tab.locator("#tree-phones .leaf button").last.click()
        assert read_visible_ids(tab) == last_leaf["utterances"][:ROWS_PER_PAGE]
        assert read_match_count(tab) == last_leaf["n_utterances"]
        tab.locator(".findings button").first.click()
        assert set(examples) & set(read_visible_ids(tab))


def test_page_shows_markup_as_text(analysis, table, open_page):
    with open_page(analysis.page) as tab:
        tab.fill("#table-utterances input", f"{FORMULA} слово2")
        assert set(read_column(tab, "utterances", "gender")) == {MARKUP}
        assert set(read_visible_ids(tab)) <= set(table["utt"])
        assert MARKUP in "".join(tab.locator(".steps").all_inner_texts())
        assert any(name in tab.inner_text("#verdict") for name in NOISE_NAMES.values())
        assert tab.locator("img:not([src^='data:']), td i, b b").count() == 0


def test_plots_show_condition_names_as_text(analysis, table):
    directory = analysis.results_directory / "plots"
    assert sorted(path.stem for path in directory.glob("*.svg")) == FIGURE_NAMES
    for name in FIGURE_NAMES:
        with Image.open(directory / f"{name}.png") as image:
            assert image.width > 800
        texts = {text.strip() for text in ElementTree.parse(directory / f"{name}.svg").getroot().itertext()}
        if name not in ("by_length", "confusions"):
            assert set(table["condition"]) <= texts
    assert "Warning" not in analysis.scored_run.stderr


def test_tsv_keeps_formulas_unchanged(table):
    assert set(table["corpus"]) == {FORMULA}
    assert table["utt"].str.startswith("=").all()


def test_spreadsheet_escapes_formulas_but_not_numbers(analysis, table):
    with open(analysis.results_directory / "per_utt.csv", encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["utt"] for row in rows] == list("'" + table["utt"])
    for row in rows:
        assert [cell for cell in row.values() if re.match(r"\s*([=@+]|-\D)", cell)] == []
    assert {row["age"] for row in rows} <= {"", "-007"}
    assert rows[0]["words_ref"].startswith(f"'{FORMULA} слово2")


def test_page_compares_decode_with_baseline(analysis, open_page):
    with open_page(analysis.page) as tab:
        assert f"{OTHER_DECODE} beats this decode" in tab.inner_text("#comparison")
        assert tab.locator("#compare-words .leaf").count() > 1


def test_page_without_posteriors_phones_or_training_says_so(analysis, open_page):
    with open_page(analysis.output_directory / OTHER_DECODE / "scoring_mtd/report.html") as tab:
        verdict = tab.inner_text("#verdict")
    assert f"Overall, this decode beats {DECODE}" in verdict
    assert "No training data" in verdict
    assert "no phone errors" in verdict


def test_comparison_names_system_that_makes_all_unshared_errors(analysis, table, run_tool, tmp_path):
    perfect = shutil.copytree(analysis.output_directory / OTHER_DECODE / "scoring_mtd", tmp_path / "perfect")
    shutil.copy(perfect / "errors/words.ref", perfect / "errors/words.hyp")
    process = run_tool("mtd-compare", "--names=ours,perfect", analysis.results_directory, perfect, tmp_path)
    assert f"ours makes all {table['word_errors'].sum()} of the errors" in process.stdout


def test_unscored_set_is_ranked_by_predicted_error(analysis, open_page):
    directory = analysis.output_directory / UNSCORED_SET / "scoring_mtd"
    predicted_rates = pd.read_table(directory / "predictions.tsv").query("in_range")["predicted"]
    assert analysis.unscored_run.stdout.splitlines()[1].split()[:3] == [UNSCORED_SET, "-", "-"]
    with open_page(directory / "report.html", 360) as tab:
        assert tab.locator(".card h3").all_text_contents()[0] == "Predicted WER"
        assert "no transcripts" in tab.inner_text("#verdict ul")
        assert read_column(tab, "utterances", "predicted WER")[0].startswith(f"{predicted_rates.max():.1%}")
        assert tab.locator("figure").count() == 4
        assert tab.locator("#trees, .steps").count() == 0


def test_overview_lists_and_links_sets_of_both_runs(analysis, table, open_page):
    with open_page(analysis.overview) as tab:
        assert read_column(tab, "sets", "set") == [OTHER_DECODE, DECODE, UNSCORED_SET]
        assert read_column(tab, "sets", "WER")[1].startswith(format_wer(table))
        assert tab.inner_text("#table-conditions [role=status]").endswith(f"of {3 * table['condition'].nunique()}")
        tab.click(f"a:text-is('{DECODE}')")
        tab.wait_for_selector("#verdict")
        assert tab.inner_text("h1") == DECODE
    assert (analysis.overview.parent / "report_plots/snr_1.png").is_file()


def test_current_pages_are_not_rewritten(analysis, run_sh, run_tool):
    pages = [analysis.page, analysis.overview]
    inodes = [path.stat().st_ino for path in pages]
    modification_times = [path.stat().st_mtime_ns for path in pages]
    rerun = run_sh(analysis.recipe, "--out-dir", analysis.output_directory, "--stage", 8, env=WIDE_TERMINAL)
    run_tool("mtd-report", DECODE, OTHER_DECODE, cwd=analysis.output_directory)
    assert rerun.stdout == analysis.scored_run.stdout
    assert [path.stat().st_ino for path in pages] == inodes
    assert [path.stat().st_mtime_ns for path in pages] == modification_times


def test_large_set_is_sampled_and_says_so(analysis, table, open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(utterances, "MAX_BYTES", 30_000)
    monkeypatch.setattr(page, "MAX_POOLS", 12)
    page.write_report(SetResult(analysis.results_directory), None, tmp_path)
    with open_page(tmp_path / "report.html") as tab:
        row_count = read_match_count(tab)
        assert row_count < UTTERANCE_COUNT
        assert f"A sample of {row_count} of {UTTERANCE_COUNT}" in tab.inner_text("#utterances")
        assert read_column(tab, "utterances", "WER")[0] == f"{table['wer'].max():.1%}"
        assert format_wer(table) in tab.inner_text("#verdict")
        assert "lists the worst 12" in tab.inner_text("#verdict")
    assert len(pd.read_csv(tmp_path / "per_utt.csv")) == UTTERANCE_COUNT


def test_moved_results_are_reported_without_stale_parts(analysis, run_tool, open_page, tmp_path):
    directory = shutil.copytree(analysis.results_directory, tmp_path / "moved")
    (directory / "stages/7.json").unlink()  # as rerunning an earlier stage does
    run_tool("mtd-report", directory)
    with open_page(directory / "report.html") as tab:
        assert "stage 7 has not run" in tab.inner_text("#verdict")
        assert "Predicted" not in tab.inner_text("#verdict")
    assert list(directory.glob("compare_*")) == []
    assert list(directory.glob("plots/predicted.*")) == []


def test_tree_page_and_graph_show_any_table_as_text(run_tool, open_page, tmp_path):
    values = [MARKUP, *NOISE_NAMES.values()]
    ids = [f"<u>{index}" for index in range(90)]
    frame = pd.DataFrame({"id": ids, "<b>kind": values * 30, "y": ["<a>", "$b", "c"] * 30})
    frame.to_csv(tmp_path / "table.csv", index=False)
    run_tool("mtd-tree", "--target=y", tmp_path / "table.csv", tmp_path)
    with open_page(tmp_path / "tree.html", 360) as tab:
        assert tab.locator(".leaf").count() == 3
        assert MARKUP in tab.inner_text(".tree")
        tab.locator(".leaf button").first.click()
        assert len(set(tab.inner_text(".leaf p:visible").split(", ")) & set(ids)) == 30

    require_dependency(shutil.which("dot"), "Graphviz on the PATH")
    svg = subprocess.run(["dot", "-Tsvg", tmp_path / "tree.dot"], capture_output=True, check=True).stdout
    text = re.sub(r"\s", "", "".join(ElementTree.fromstring(svg).itertext()))
    assert sum(value in text for value in values) >= 2
    assert "<b>kind" in text
