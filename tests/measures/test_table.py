import math

from kaldi_mtd.measures.table import find_first_value, join_measures, write_measures


def test_write_measures_aligns_rows_with_different_columns(tmp_path):
    rows = {
        "u1": {"duration": 0.0},
        "u2": {"duration": 1.23456789, "mu_post": math.nan, "settings_post": "version=1"},
        'u"3': {"settings_post": "version=1", "mu_post": 2},
        "u4": {},
    }
    row_count = write_measures(tmp_path / "measures.tsv", rows.items())
    assert row_count == 4
    assert (tmp_path / "measures.tsv").read_text().splitlines() == [
        "utt\tduration\tmu_post\tsettings_post",
        "u1\t0\t\t",
        "u2\t1.23457\t\tversion=1",
        '"u""3"\t\t2\tversion=1',
        "u4\t\t\t",
    ]


def test_join_measures_aligns_sources_and_shards(tmp_path):
    shards = {
        "feats1": {"u1": {"duration": 1.0, "mu_feats": 5}},
        "feats2": {},
        "post1": {"u1": {"duration": 1.02, "mu_post": math.nan}},
        "post2": {'u"2': {"duration": 2.0, "mu_sd": 0.5, "mu_post": 7, "settings_post": "version=1"}},
    }
    for name, rows in shards.items():
        write_measures(tmp_path / name, rows.items())
    sources = [[tmp_path / "feats1", tmp_path / "feats2"], [tmp_path / "post1", tmp_path / "post2"], []]
    join_measures(tmp_path / "joined", ['u"2', "u1", "u3"], sources)
    assert (tmp_path / "joined").read_text().splitlines() == [
        "utt\tduration\tmu_feats\tmu_post\tmu_sd\tsettings_post",
        '"u""2"\t2\t\t7\t0.5\tversion=1',
        "u1\t1\t5\t\t\t",
        "u3\t\t\t\t\t",
    ]
    assert find_first_value(sources[1], "settings_post") == "version=1"
