"""Render self-contained HTML pages. Jinja2 escapes text; tables and trees are embedded as JSON for page.js."""

import base64
from pathlib import Path

import jinja2
import msgspec
from jinja2.utils import htmlsafe_json_dumps

from kaldi_mtd.io.files import encode_text, write_text
from kaldi_mtd.report.files import TEMPLATE_DIRECTORY
from kaldi_mtd.report.page_data import PageData, build_tree_data, format_comparison_signs
from kaldi_mtd.trees.records import Diagnosis


def write_page(template_name: str, path: Path, *, title: str, data: PageData, **variables: object) -> None:
    """Render a template that extends base.html. Bytes of users' text that are not UTF-8 become U+FFFD."""
    template = _create_environment().get_template(template_name)
    text = template.render(title=title, data_json=_encode_json(msgspec.to_builtins(data)), **variables)
    write_text(path, encode_text(text).decode(errors="replace"))


def write_tree_page(diagnosis: Diagnosis, path: Path) -> None:
    """Write a page with one tree and its findings."""
    data = PageData(trees={"tree": build_tree_data(diagnosis)})
    write_page("tree.html", path, title=diagnosis.title, data=data, diagnosis=diagnosis)


def compute_embedded_size(content: object) -> int:
    """Return the number of bytes that `content` occupies in a page's JSON."""
    return len(encode_text(_encode_json(content)))


def _encode_json(content: object) -> str:
    """Return compact JSON that cannot close the script element around it, marked as safe for Jinja2."""
    return htmlsafe_json_dumps(content, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_percent": _format_percent,
        "format_count": _format_count,
        "format_quantity": _format_quantity,
        "format_signs": format_comparison_signs,
        "embed_svg": _embed_svg,
    }
    return environment


def _format_percent(fraction: float, decimals: int = 1) -> str:
    return f"{fraction:.{decimals}%}"


def _format_count(count: float) -> str:
    return f"{count:,.0f}"


def _format_quantity(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"


def _embed_svg(stem: Path) -> str:
    """Return `<stem>.svg` as a data URL."""
    content = Path(f"{stem}.svg").read_bytes()
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"
