"""Searching text with patterns that people wrote, in bounded time.

RE2 never backtracks, but one search can still take seconds for each megabyte, and cannot be interrupted. So long text
is searched a window at a time, and the clock is read between searches.
"""

import time
from collections.abc import Iterator
from typing import Any

import re2

MAX_LENGTH = 500
MAX_PROGRAM_SIZE = 5000
WINDOW = 64 * 1024
"""A match is found if its first WINDOW bytes satisfy the pattern."""

Pattern = Any


class InvalidPattern(ValueError):
    """The message says what is wrong, for the person who wrote the pattern."""


class TooSlow(Exception):
    """The time allowed ran out. Nothing may be stored, because the rest was not searched."""


class Deadline:
    """Counts this thread's CPU time, so that a busy machine refuses nothing that a quiet one accepts."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.end = time.thread_time() + seconds

    def check(self) -> None:
        if time.thread_time() > self.end:
            raise TooSlow(
                f"Redaction took more than {self.seconds:g} seconds, so nothing was stored. "
                "Ask an admin to simplify the project's redaction patterns, or send less at a time."
            )


def compile_trusted(pattern: str) -> Pattern:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def compile_checked(pattern: str) -> Pattern:
    if len(pattern) > MAX_LENGTH:
        raise InvalidPattern(f"A pattern may have at most {MAX_LENGTH} characters.")
    if not pattern.isprintable():
        raise InvalidPattern(r"Write control characters as escapes, such as \t.")
    if r"\C" in pattern.replace("\\\\", ""):
        raise InvalidPattern(r"\C could cut a character in two. Use . instead.")
    try:
        compiled = compile_trusted(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise InvalidPattern(
            f"This is not an RE2 pattern ({cause}). RE2 has no look-around or back-references."
        ) from None
    if compiled.programsize > MAX_PROGRAM_SIZE:
        raise InvalidPattern("This pattern is too complex. Use smaller repeat counts, or split it in two.")
    if compiled.search(b""):
        raise InvalidPattern("This pattern matches empty text. Use + in place of *, or make some part required.")
    return compiled


def spans(pattern: Pattern, text: bytes, deadline: Deadline) -> Iterator[tuple[int, int]]:
    """The start and end of each match, or of its group named `secret`."""
    group = pattern.groupindex.get(b"secret", 0)
    position = 0
    while match := search(pattern, text, position, deadline):
        start, end = match.span(group)
        if start < end:
            yield start, end
        position = max(match.end(), match.start() + 1)


def search(pattern: Pattern, text: bytes, position: int, deadline: Deadline) -> Any:
    """The first match from `position` on, or None."""
    while position < len(text):
        deadline.check()
        end = position + 2 * WINDOW
        match = pattern.search(text, position, end)
        if end < len(text) and (match is None or match.start() >= position + WINDOW):
            position += WINDOW
            continue
        if match is None:
            break
        # The window may have cut the match short, even in the middle of a character.
        while end < len(text) and match.end() > end - WINDOW // 2:
            deadline.check()
            end += end - position
            match = pattern.match(text, match.start(), end)
        return match
    return None
