"""JSON as the site reads and writes it: numbers keep their digits, and text keeps unpaired surrogates."""

import json
from decimal import Decimal
from typing import Any

MAX_DEPTH = 100
MAX_DIGITS = 1000
MAX_EXPONENT = 9999

_INTEGER_LIMIT = 10**MAX_DIGITS


def _as_float(value: Any) -> float:
    """Most Decimals are written exactly as some float is, which lets the standard encoder do all the work."""
    if isinstance(value, Decimal) and value.is_finite() and repr(near := float(value)) == str(value):
        return near
    raise TypeError(f"{type(value).__name__} is not a plain JSON value.")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_float).encode


def dumps(value: Any) -> bytes:
    """The bytes of plain JSON values and Decimals. Pass anything else through `to_json` first."""
    try:
        text = _encode(value)
    except TypeError:
        text = _encode_with_decimals(value)
    # Only a surrogate cannot be encoded, and Python's escape for it is also JSON's.
    return text.encode(errors="backslashreplace")


def loads(data: bytes | str) -> Any:
    """A number is a float where that loses no digit, else a Decimal."""
    return json.loads(data, parse_float=_number)


def in_range(number: int | Decimal) -> bool:
    """Whether the site accepts this as a JSON number."""
    if isinstance(number, int):
        return abs(number) < _INTEGER_LIMIT
    # Written out, a small number has up to six zeros before its digits.
    fits = len(number.as_tuple().digits) <= MAX_DIGITS - 6
    return number.is_finite() and fits and abs(number.adjusted()) <= MAX_EXPONENT


def _number(written: str) -> float | Decimal:
    exact, near = Decimal(written), float(written)
    return near if Decimal(repr(near)) == exact else exact


def _encode_with_decimals(value: Any) -> str:
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{_encode(key)}:{_encode_with_decimals(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_encode_with_decimals, value))}]"
    return _encode(value)
