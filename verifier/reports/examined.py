"""A session as a report's own verification saw it."""

from dataclasses import dataclass, field

from ledger.format.evidence import EntryRow, SessionRow
from ledger.format.notes import Head
from verifier.checks.results import Outcome


@dataclass
class Examined:
    id: str
    outcome: Outcome
    session: SessionRow | None = None  # None if the session has vanished; any field may be damaged
    entries: list[EntryRow] = field(default_factory=list)
    head: Head | None = None
