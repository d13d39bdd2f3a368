import pandas as pd
import pytest

from kaldi_mtd.prediction.labels import derive_noise_names


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("babble05", "babble"),
        ("babble_5dB", "babble"),
        ("Babble -5", "babble"),
        ("babble/snr7.5", "babble"),
        ("10dB-babble", "babble"),
        ("f16 5", "f16"),
        ("15", ""),
        ("clean", "clean"),
    ],
)
def test_derive_noise_names_removes_snr_from_condition(condition, expected):
    assert derive_noise_names(pd.DataFrame({"condition": [condition]})).item() == expected


def test_derive_noise_names_prefers_noise_column():
    table = pd.DataFrame({"condition": ["babble05", "babble05"], "noise": ["Cafe", None]})
    assert list(derive_noise_names(table)) == ["cafe", "babble"]
