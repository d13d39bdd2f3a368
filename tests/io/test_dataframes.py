import pandas as pd

from kaldi_mtd.io.dataframes import use_python_strings


def test_use_python_strings_accepts_surrogates_as_reusable_decorator():
    @use_python_strings()
    def build_index():
        return pd.Index(["caf\udce9"])

    assert build_index().tolist() == ["caf\udce9"]
    assert build_index().dtype.storage == "python"


def test_use_python_strings_restores_option():
    with pd.option_context("mode.string_storage", "pyarrow"):
        with use_python_strings():
            pass
        assert pd.get_option("mode.string_storage") == "pyarrow"
