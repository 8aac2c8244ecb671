"""Which words of a text changed."""

import re
from typing import NamedTuple

from verifier.diffs.alignment import Gap, gaps

# Chinese and Japanese put no spaces between words, so each character counts as one. 1,250.00 and don't stay whole.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f])"
_TOKEN = re.compile(rf"{_LETTER}+(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTER}+)*|\s+|.", re.DOTALL)


class Run(NamedTuple):
    text: str
    changed: bool


def mark(before: str, after: str) -> tuple[list[Run], list[Run]]:
    """Each text cut into runs, which join to give it back. The unchanged runs are the same in both."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    found: list[Gap] = []
    for gap in gaps(old, new):
        # A lone space between two changed words is part of one changed phrase.
        if found and gap.old.start - found[-1].old.stop == 1 and old[gap.old.start - 1].isspace():
            last = found.pop()
            gap = Gap(range(last.old.start, gap.old.stop), range(last.new.start, gap.new.stop))
        found.append(gap)
    return _runs(old, [gap.old for gap in found]), _runs(new, [gap.new for gap in found])


def _runs(tokens: list[str], changed: list[range]) -> list[Run]:
    runs, position = [], 0
    for stretch in changed:
        runs.append(Run("".join(tokens[position : stretch.start]), False))
        runs.append(Run("".join(tokens[stretch.start : stretch.stop]), True))
        position = stretch.stop
    runs.append(Run("".join(tokens[position:]), False))
    return [run for run in runs if run.text]
