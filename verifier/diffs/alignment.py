"""Lining up two sequences so that as little as possible is left over."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

_FULL_TABLE_CELLS = 400_000_000  # a bit each: 50 MB
_BANDED_CELLS = 10_000_000_000  # 64 to a machine word: a few seconds


class Gap(NamedTuple):
    """A stretch of the old sequence that gave way to a stretch of the new. Everything between gaps is equal."""

    old: range
    new: range


def gaps(old: Sequence[Hashable], new: Sequence[Hashable], fewest_edits: bool = False) -> list[Gap]:
    """Keeps as many items as possible; with `fewest_edits`, gives some up where replacing them takes fewer edits.

    Sequences so long and so unlike that the search would take minutes come back as one gap.
    """
    start, shorter = 0, min(len(old), len(new))
    while start < shorter and old[start] == new[start]:
        start += 1
    tail = 0
    while tail < shorter - start and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    whole = Gap(range(start, len(old) - tail), range(start, len(new) - tail))
    if not whole.old or not whole.new:
        return [whole] if whole.old or whole.new else []

    # rapidfuzz compares hashes, which can collide. Small integers are their own hashes.
    numbers: dict[Hashable, int] = {}
    a = [numbers.setdefault(old[index], len(numbers)) for index in whole.old]
    b = [numbers.setdefault(new[index], len(numbers)) for index in whole.new]
    if len(a) * len(b) <= _FULL_TABLE_CELLS:
        found = _between(Indel.editops(a, b).as_matching_blocks(), start)
        if not fewest_edits or sum(max(len(gap.old), len(gap.new)) for gap in found) == Levenshtein.distance(a, b):
            return found
    most = _BANDED_CELLS // max(len(a), len(b))
    distance = Levenshtein.distance(a, b, score_cutoff=most, score_hint=64)
    if distance > most:
        return [whole]
    return _between(Levenshtein.editops(a, b, score_hint=distance).as_matching_blocks(), start)


def _between(blocks: Sequence, offset: int) -> list[Gap]:
    """The last matching block is empty, and lies at the end of both sequences."""
    found = []
    old = new = offset
    for block in blocks:
        gap = Gap(range(old, offset + block.a), range(new, offset + block.b))
        if gap.old or gap.new:
            found.append(gap)
        old, new = gap.old.stop + block.size, gap.new.stop + block.size
    return found
