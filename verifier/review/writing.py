"""Who writes a review entry, and what they may write in it."""

from typing import Any, NamedTuple, Protocol

from ledger import inputs
from ledger.errors import Invalid

MAX_TEXT = 4000


class Someone(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...


class Person(NamedTuple):
    id: str
    name: str


def text(value: Any, field: str, missing: str | None = None) -> str:
    """`missing` is the refusal for no text, where some is needed."""
    written = "" if value is None else str(inputs.typed(value, str, field))
    if missing and not written.strip():
        raise Invalid("required", missing, field)
    if len(written) > MAX_TEXT:
        raise Invalid("invalid_text", f"This may have at most {MAX_TEXT:,} characters.", field)
    return written


def choice(value: Any, choices: dict[str, str], field: str) -> str:
    if inputs.typed(value, str, field) not in choices:
        raise Invalid("invalid_choice", f"Choose one of: {', '.join(choices)}.", field)
    return str(value)
