"""Guesses at texts that a spreadsheet took for numbers or dates, and saved its own way."""

import re
from collections.abc import Iterator
from itertools import islice, product

from verifier.checks.foreign import moments

REWRITTEN = "a spreadsheet took a text for a number, a date or a formula, and wrote it another way"
_MOST_GUESSES = 256
_NUMBER = re.compile(r"(-?\d{1,15})(?:[.,](\d{1,15}))?", re.ASCII)
_DATE_FORMS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M")


def guesses(texts: list[str]) -> Iterator[list[str]]:
    """Other rows that a spreadsheet would have saved as this one. Only a hash can confirm one."""
    choices = (dict.fromkeys([text, *_as_typed(text)]) for text in texts)
    return map(list, islice(product(*choices), 1, _MOST_GUESSES))


def _as_typed(text: str) -> Iterator[str]:
    if number := _NUMBER.fullmatch(text):
        whole, fraction = number.groups("")
        yield from (f"{whole}.{fraction:0<{places}}" for places in range(max(len(fraction), 1), 5))
        yield f"+{text}"
        if text.isdigit():
            yield from ("0" * zeros + text for zeros in range(1, 9))
        elif fraction:
            yield f"{whole}.{fraction}"
    elif text in ("TRUE", "FALSE"):
        yield from (text.lower(), text.capitalize())
    elif text.startswith("'"):  # put there to keep the text from being run as a formula
        yield text[1:]
    elif "'" in text:  # a first one is taken for that mark, and dropped
        yield f"'{text}"
    elif len(text) < 30:
        for reading in moments.readings(text):
            yield from map(reading.moment.strftime, ("%Y-%m-%d",) if reading.precision == "day" else _DATE_FORMS)
