"""Which faults strike, and in what order. A seed fixes these; where each process is when it dies is left to chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

FULL_DISK, STORE_AWAY = "full disk", "unreachable store"
_KILLS_PER_OUTAGE = 34


@dataclass(frozen=True)
class Kill:
    target: str
    after: float
    """Seconds to wait first."""
    pick: float | None
    """Which one of the target's processes dies, from 0 to 1. None is all of them, as when a machine is lost."""


@dataclass(frozen=True)
class Round:
    """Faults that overlap. The site must recover from them unaided, or a later kill could hide that it hung."""

    kills: list[Kill]
    outage: str | None = None


def draw(seed: int, kills: int, targets: Sequence[str]) -> list[Round]:
    """Every target is killed once before any is killed again, and each outage happens at least once."""
    dice = Random(seed)
    order: list[str] = []
    while len(order) < kills:
        order += dice.sample(targets, len(targets))
    waiting = [Kill(name, dice.uniform(0.1, 1.2), None if dice.random() < 0.25 else dice.random()) for name in order]
    del waiting[kills:]
    outages = [FULL_DISK, STORE_AWAY] * (1 + kills // _KILLS_PER_OUTAGE)
    rounds = []
    while waiting or outages:
        size = dice.randint(0, 2) if outages else dice.randint(1, 5)
        rounds.append(Round(waiting[:size], outages.pop() if outages else None))
        del waiting[:size]
    dice.shuffle(rounds)
    return rounds
