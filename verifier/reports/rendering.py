"""Turn a `Document` into PDF/A-3a (also PDF/UA-1) with Typst. Text reaches the template as JSON, never as source."""

import json
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import typst

from verifier.reports.document import Document

MAX_TEXT = 4000
MAX_LINES = 40

_TEMPLATE = Path(__file__).with_name("report.typ")
_UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp"}
# Letters and marks by category, which nevertheless print as nothing: fillers and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_UNUSUAL = re.compile("[^\n -~]")
_NO_GLYPH = re.compile(r'the text `"(.*?)"` could not be displayed')
_RUST_ESCAPE = re.compile(r"\\u\{([0-9a-f]+)\}")
_IN_BUILT_IN_FONTS = re.compile("[\xa0-\xac\xae-\u017f\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u20ac]")


def render(document: Document, at: datetime) -> bytes:
    """Characters that no installed font can draw are printed as their code points, like invisible ones."""
    content = msgspec.to_builtins(document)
    try:
        return _compile(content, at, lambda character: True)
    except typst.TypstError as error:
        undrawable = _undrawable(error)
    try:
        return _compile(content, at, lambda character: character not in undrawable)
    except typst.TypstError:
        # Odd text must never stop a report, whatever the fonts of this machine make of it.
        return _compile(content, at, lambda character: bool(_IN_BUILT_IN_FONTS.match(character)))


def visible(text: str, drawable: Callable[[str], bool] = lambda character: True) -> str:
    """Text in which nothing hides, reorders its neighbours or overflows a page."""

    def show(match: re.Match[str]) -> str:
        character = match[0]
        unseen = unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character)
        return character if drawable(character) and not unseen else f"‹U+{ord(character):04X}›"

    kept = "\n".join(text[:MAX_TEXT].split("\n")[:MAX_LINES])
    rest = f"… ({len(text) - len(kept):,} more characters)" if len(kept) < len(text) else ""
    return _UNUSUAL.sub(show, kept) + rest


def _compile(content: Any, at: datetime, drawable: Callable[[str], bool]) -> bytes:
    def made_visible(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: made_visible(member) for name, member in value.items()}
        if isinstance(value, list | tuple):
            return [made_visible(member) for member in value]
        return visible(value, drawable) if isinstance(value, str) else value

    inputs = {"document": json.dumps(made_visible(content))}
    compiler = typst.Compiler(_TEMPLATE, font_paths=_fonts(), sys_inputs=inputs)
    pdf = compiler.compile(format="pdf", pdf_standards=["a-3a", "ua-1"], timestamp=int(at.timestamp()))
    assert isinstance(pdf, bytes)
    # PDF/A wants a line break between the end marker and the signature that is appended to it.
    return pdf + b"\n"


def _undrawable(error: typst.TypstError) -> set[str]:
    quoted = "".join(_NO_GLYPH.findall(error.diagnostic))
    return set(_RUST_ESCAPE.sub(lambda match: chr(int(match[1], 16)), quoted))


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()
