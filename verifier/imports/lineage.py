"""Forks, rollbacks and hand-offs in an imported TuskPoint thread, and the imported checkpoints that they came from."""

from dataclasses import dataclass
from itertools import islice

from django.db.models import QuerySet

from ledger import sessions
from ledger.checkpoints import finding
from ledger.checkpoints.finding import Checkpoint
from ledger.models import Session
from verifier.imports import drafting

KINDS = {"forked_from": "Fork", "rolled_back_from": "Rollback", "adopted_from": "Hand-off"}
MAX_TURNS = 50
_IMPORTS_SEARCHED = 20


@dataclass(frozen=True)
class Turn:
    kind: str
    checkpoint: Checkpoint
    thread: str | None
    """The other thread's id; None for a rollback."""
    foreign_id: str
    source: Checkpoint | None
    """The checkpoint that it came from, if that has been imported too."""

    @property
    def same_state(self) -> bool | None:
        """None unless both states could be read."""
        hashes = [one.body.state_hash if one and one.body else None for one in (self.checkpoint, self.source)]
        return hashes[0] == hashes[1] if all(hashes) else None


def turns(session: Session, visible: QuerySet[Session]) -> list[Turn]:
    """Only from checkpoints that are sound here and did not fail in the original."""
    marks = [f'"{name}":'.encode() for name in KINDS]
    every = (record.row() for record in finding.records_of(session.id).iterator(200))
    rows = (row for row in every if any(mark in (row.body or b"") for mark in marks))
    found = []
    for checkpoint in finding.checked(session, islice(rows, MAX_TURNS)):
        said = (checkpoint.body.metadata or {}).get("source", {}) if checkpoint.body else {}
        for name, kind in KINDS.items():
            if said.get(name) and said.get("status") != "FAIL":
                thread, _, foreign_id = said[name].rpartition(":")
                holders = [session] if name == "rolled_back_from" else _imports_of(thread, session, visible)
                found.append(Turn(kind, checkpoint, thread or None, foreign_id, _find(foreign_id, holders)))
    return found


def distant_parent(session: Session, sequence: int, foreign_id: str | None) -> str | None:
    """The id of a checkpoint's parent where that is not the record before it, as after a subgraph."""
    if not foreign_id:
        return None
    record_id = drafting.checkpoint_id(session.project_id, session.id, foreign_id)
    return (
        record_id
        if finding.records_of(session.id).filter(id=record_id).exclude(sequence=sequence - 1).exists()
        else None
    )


def _imports_of(thread: str, session: Session, visible: QuerySet[Session]) -> list[Session]:
    same_thread = visible.filter(project_id=session.project_id, external_key=sessions.external_key(thread))
    return list(same_thread.order_by("created_at")[:_IMPORTS_SEARCHED])


def _find(foreign_id: str, holders: list[Session]) -> Checkpoint | None:
    """The first copy that has a state to compare with, or else the first copy."""
    copies = []
    for holder in holders:
        record_id = drafting.checkpoint_id(holder.project_id, holder.id, foreign_id)
        copies += finding.checked(
            holder, [record.row() for record in finding.records_of(holder.id).filter(id=record_id)]
        )
    return min(copies, key=lambda copy: not (copy.body and copy.body.blob_id), default=None)
