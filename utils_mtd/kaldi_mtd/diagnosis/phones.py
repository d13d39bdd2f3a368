"""Classes of phones by manner of articulation, for ARPAbet, TIMIT and IPA."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

_MIN_COVERAGE = 0.9  # the fraction of a phone inventory that an alphabet must know
_STRESS_AND_POSITION_SUFFIX = re.compile(r"\d*(_[BEIS])?$")
_LETTER_CATEGORIES = ("Ll", "Lu", "Lo")  # not Lm: modifier letters mark length, stress and aspiration

# TIMIT's symbols include ARPAbet's.
_TIMIT_PHONES_BY_CLASS = {
    "vowel": "aa ae ah ao ax ax-h axr eh er ih ix iy uh uw ux",
    "diphthong": "aw ay ey ow oy",
    "stop": "b d dx g k p q t",
    "closure": "bcl cl dcl gcl kcl pcl tcl vcl",
    "affricate": "ch jh",
    "fricative": "dh f hh hv s sh th v z zh",
    "nasal": "em en eng m n ng nx",
    "liquid": "el l r",
    "glide": "w wh y",
    "silence": "epi h# nsn pau sil sp spn",
}
_IPA_LETTERS_BY_CLASS = {
    "vowel": "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ",
    "stop": "bcdgkpqtɓɖɗɟɠɡɢʄʈʔʡ",
    "affricate": "ʣʤʥʦʧʨ",
    "fricative": "fhsvxzðħɕɣɦɬɮɸʁʂʃʐʑʒʕʝβθχ",
    "nasal": "mnŋɱɲɳɴ",
    "liquid": "lrɫɭɹɺɻɽɾʀʎʙʟ",
    "glide": "jwɥɰʋʍ",
}
_IPA_DIGRAPH_CLASSES = {
    ("stop", "fricative"): "affricate",
    ("vowel", "vowel"): "diphthong",
    ("vowel", "glide"): "diphthong",
}


def infer_phone_classes(phones: Iterable[str]) -> dict[str, str]:
    """Return each phone's class in the alphabet that knows the most of `phones`, or {} if it knows under 90%."""
    inventory = set(phones)
    timit_classes = _classify_phones(inventory, _classify_timit_symbol)
    ipa_classes = _classify_phones(inventory, _classify_ipa_symbol)
    best_classes = max(timit_classes, ipa_classes, key=len)
    return best_classes if len(best_classes) >= _MIN_COVERAGE * len(inventory) else {}


def _classify_phones(phones: Collection[str], classify_symbol: Callable[[str], str | None]) -> dict[str, str]:
    class_by_phone = {}
    for phone in phones:
        phone_class = classify_symbol(_STRESS_AND_POSITION_SUFFIX.sub("", phone))
        if phone_class is not None:
            class_by_phone[phone] = phone_class
    return class_by_phone


def _classify_timit_symbol(symbol: str) -> str | None:
    for phone_class, symbols in _TIMIT_PHONES_BY_CLASS.items():
        if symbol.lower() in symbols.split():
            return phone_class
    return None


def _classify_ipa_letter(letter: str) -> str | None:
    for phone_class, letters in _IPA_LETTERS_BY_CLASS.items():
        if letter in letters:
            return phone_class
    return None


def _classify_ipa_symbol(symbol: str) -> str | None:
    """Classify a symbol of one or two letters. Diacritics and modifier letters are ignored."""
    characters = unicodedata.normalize("NFD", symbol)
    letters = [character for character in characters if unicodedata.category(character) in _LETTER_CATEGORIES]
    if len(letters) == 1:
        return _classify_ipa_letter(letters[0])
    if len(letters) != 2:
        return None
    first_class = _classify_ipa_letter(letters[0])
    second_class = _classify_ipa_letter(letters[1])
    if first_class is None or second_class is None:
        return None
    is_geminate_or_aspirate = letters[1] in (letters[0], "h")
    return first_class if is_geminate_or_aspirate else _IPA_DIGRAPH_CLASSES.get((first_class, second_class))
