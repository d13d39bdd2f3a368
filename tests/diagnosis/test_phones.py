import pytest

from kaldi_mtd.diagnosis.phones import infer_phone_classes


@pytest.mark.parametrize(
    "expected",
    [
        {"AH0_B": "vowel", "CH": "affricate", "Y": "glide"},
        {"bcl": "closure", "ax-h": "vowel", "en": "nasal"},
        {"t͡ʃ": "affricate", "aɪ": "diphthong", "y": "vowel", "pʰ": "stop", "ˈɛ̃ː": "vowel", "ŋ": "nasal"},
    ],
    ids=["arpabet", "timit", "ipa"],
)
def test_infer_phone_classes_detects_alphabet(expected):
    assert infer_phone_classes(expected.keys()) == expected


def test_infer_phone_classes_returns_nothing_for_unknown_alphabet():
    assert infer_phone_classes(["A", "AI", "C", "NY", "B"]) == {}
