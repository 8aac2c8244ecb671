"""Cuts a stream of server-sent events into whole events, keeping every byte."""

import re
from collections.abc import Iterable, Iterator

_LINE_END = re.compile(rb"\r\n|\n|\r")
_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")


def split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """An unfinished last event comes too, because some clients act on it."""
    held = bytearray()
    for chunk in chunks:
        position = max(len(held) - 3, 0)
        held += chunk
        while blank := _BLANK_LINE.search(held, position):
            yield bytes(held[: blank.end()])
            del held[: blank.end()]
            position = 0
    if held:
        yield bytes(held)


def data(event: bytes) -> bytes:
    fields = (line.partition(b":") for line in _LINE_END.split(event.removeprefix(b"\xef\xbb\xbf")))
    return b"\n".join(value.removeprefix(b" ") for name, _, value in fields if name == b"data")


def of(message: bytes) -> bytes:
    return b"event: message\ndata: " + message + b"\n\n"
