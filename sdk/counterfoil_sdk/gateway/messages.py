"""Reading JSON-RPC as it passes. What the peer might read differently from us is marked, to be kept as text."""

import json
from decimal import Decimal
from typing import Any, NamedTuple

from counterfoil_sdk import wire

INTERNAL_ERROR = -32603
_MEMBERS = {"jsonrpc", "id", "method", "params", "result", "error"}


class Frame(NamedTuple):
    """One line, HTTP body or event: a message, or a batch of them."""

    raw: bytes
    messages: list[dict[str, Any]]
    batch: bool = False
    regular: bool = True
    """It is JSON-RPC with one possible reading, and has a canonical form."""

    @property
    def text(self) -> dict[str, str]:
        """Bytes that are not UTF-8 become the unpaired surrogates U+DC80 to U+DCFF, so nothing is lost."""
        return {"$text": self.raw.decode(errors="surrogateescape")}

    def ids(self, requests: bool) -> list[Any]:
        """Those of its requests, or of its responses."""
        return [each["id"] for each in self.messages if has_id(each) and ("method" in each) == requests]

    def errors(self, message: str, requests: bool) -> bytes | None:
        """An error in answer to each request in this frame, or in place of each response."""
        errors = [error(id, message) for id in self.ids(requests)]
        return wire.dumps(errors if self.batch else errors[0]) if errors else None


def read(raw: bytes, as_line: bool = False) -> Frame:
    if not raw.strip():
        return Frame(raw, [])
    reader = _Reader()
    value = reader.parse(raw)
    items = value if isinstance(value, list) else [value]
    # Some servers also end a line at a lone carriage return, and would see other messages than we do.
    split = as_line and b"\r" in raw.strip()
    regular = reader.canonical and not split and all(map(_is_message, items)) and not _too_deep(raw, value)
    return Frame(raw, [item for item in items if isinstance(item, dict)], isinstance(value, list), regular)


def error(id: Any, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": INTERNAL_ERROR, "message": message}}


def has_id(message: dict[str, Any]) -> bool:
    return is_id(message.get("id"))


def is_id(value: Any) -> bool:
    return type(value) in (str, int, Decimal)


def member(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _is_message(item: Any) -> bool:
    # Other members are suspect because some parsers ignore letter case, and would obey "Method".
    if not isinstance(item, dict) or not item.keys() <= _MEMBERS:
        return False
    if "method" in item:
        return isinstance(item["method"], str) and "result" not in item and "error" not in item
    return ("result" in item) != ("error" in item)


def _too_deep(raw: bytes, value: Any) -> bool:
    if raw.count(b"[") + raw.count(b"{") < wire.MAX_DEPTH:
        return False
    level = [value]
    for _ in range(wire.MAX_DEPTH - 2):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return bool(level)


class _Reader:
    """As lenient as any peer may be, while noting whether it had to be."""

    def __init__(self) -> None:
        self.canonical = True

    def parse(self, raw: bytes) -> Any:
        hooks: dict[str, Any] = {
            "object_pairs_hook": self._object,
            "parse_int": self._integer,
            "parse_float": self._fraction,
            "parse_constant": self._fault,
        }
        try:
            return json.loads(raw.decode(), **hooks)
        except (ValueError, RecursionError):
            self.canonical = False
        try:
            return json.loads(raw.decode("utf-8-sig", "replace"), strict=False, **hooks)
        except (ValueError, RecursionError):
            return None

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) != len(pairs):
            self.canonical = False
        return members

    def _integer(self, written: str) -> int | None:
        return int(written) if len(written.lstrip("-")) <= wire.MAX_DIGITS else self._fault(written)

    def _fraction(self, written: str) -> Decimal | None:
        try:
            number = Decimal(written)
        except ArithmeticError:
            return self._fault(written)
        return number if wire.in_range(number) else self._fault(written)

    def _fault(self, written: str) -> Any:
        self.canonical = False
