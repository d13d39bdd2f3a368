"""Measure and shorten the labels of figures, and find fonts for their characters."""

from functools import cache
from pathlib import Path

from matplotlib import font_manager

from kaldi_mtd.report.sanitize import replace_unprintable

_DEFAULT_FONT_NAME = "DejaVu Sans"  # bundled with matplotlib
_PLACEHOLDER_FONT_NAME = "Last Resort"  # has a box for every character
_MISSING_GLYPH_WIDTH_EMS = 1.15  # assumes a full-width character
_MAX_CHARACTERS_PER_EM = 4
_POINTS_PER_INCH = 72
_FIXED_POINT_SCALE = 1 << 16  # FreeType's advances are 16.16 fixed-point numbers


def measure_text_width(text: str) -> float:
    """Return the width of `text` in ems."""
    return sum(map(_measure_character_width, text))


@cache
def _measure_character_width(character: str) -> float:
    font = font_manager.get_font(font_manager.findfont(_DEFAULT_FONT_NAME))
    if not font.get_char_index(ord(character)):
        return _MISSING_GLYPH_WIDTH_EMS
    font.set_size(1, _POINTS_PER_INCH)
    return font.load_char(ord(character)).linearHoriAdvance / _FIXED_POINT_SCALE


def shorten_label(text: str, max_width_ems: float) -> str:
    """Return `text` without unprintable characters. If it is too wide, an ellipsis replaces its middle."""
    text = replace_unprintable(text)
    label = text
    end_length = min(len(text), _MAX_CHARACTERS_PER_EM * int(max_width_ems)) // 2
    while end_length > 0 and measure_text_width(label) > max_width_ems:
        label = f"{text[:end_length]}…{text[-end_length:]}"
        end_length -= 1
    return label


def find_fonts(text: str) -> list[str]:
    """Return the names of installed fonts that together cover `text` as far as possible, the default font first."""
    missing_code_points = set(map(ord, text))
    font_names = []
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name != _DEFAULT_FONT_NAME, font.name)):
        if not missing_code_points:
            break
        if _PLACEHOLDER_FONT_NAME in font.name or not Path(font.fname).is_file():
            continue
        covered_code_points = missing_code_points & font_manager.get_font(font.fname).get_charmap().keys()
        if covered_code_points:
            font_names.append(font.name)
            missing_code_points -= covered_code_points
    return font_names
