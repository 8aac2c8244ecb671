"""The audit's last step: verify every session that anything remembers, in parts that workers can share."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from django.db import InterfaceError, OperationalError

from ledger import clock, inputs, logscan, seals
from ledger.errors import NotFound
from ledger.format.merkle import Frontier
from ledger.models import LogEntry, Record, Session
from ledger.trees import STORED_FROM_LEVEL, from_hex
from verifier import verdicts, verification
from verifier.alerts import raising
from verifier.checks.results import Finding
from verifier.inspection import Inspection, Subject
from verifier.models import Standing

PART_SIZE = 50
MAX_NAMED = 1000
STATES = ("tampered", "vanished", "unverified", "verified", "open", "inconclusive")
_FAULTS_OF_OURS = {"store_unreachable", "key_unavailable", "log_broken", "unknown_entry", "unknown_format"}

Part = dict[str, Any]
"""`start` and `end`, bounds on ids of which either may be None; or `ids`."""

logger = logging.getLogger(__name__)


def ranges() -> Iterator[Part]:
    """Together they cover every id that could exist, so no table's word is taken for which sessions there are."""
    start = None
    ids = Session.objects.order_by("id").values_list("id", flat=True).iterator(2048)
    for end in list(islice(filter(inputs.is_id, ids), PART_SIZE, None, PART_SIZE)):
        yield {"start": start, "end": end}
        start = end
    yield {"start": start, "end": None}


def known_only_to_the_store() -> Iterator[Part]:
    sealed = filter(inputs.is_id, seals.session_ids())
    while batch := set(islice(sealed, 500)):
        batch -= set(Session.objects.filter(id__in=batch).values_list("id", flat=True))
        if unknown := sorted(batch - _in_database(**{"in": batch})) if batch else None:
            yield {"ids": unknown}


def _in_database(**conditions: Any) -> set[str]:
    found: set[str] = set()
    columns = (Session, "id"), (LogEntry, "session"), (Record, "session_id"), (Standing, "session_id")
    for model, column in columns:
        rows = model.objects.filter(**{f"{column}__{test}": value for test, value in conditions.items()})
        found.update(rows.order_by().values_list(column, flat=True).distinct())
    return found


class Tally:
    """What verifying some sessions came to. Counts are by project, so that a reader is shown only their own."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.named: list[dict[str, Any]] = []
        self.wrong_hints = 0

    def add(self, other: dict[str, Any]) -> None:
        for project, counts in other["counts"].items():
            self.counts[project].update(counts)
        self.named = sorted([*self.named, *other["named"]], key=lambda row: STATES.index(row["state"]))[:MAX_NAMED]
        self.wrong_hints += other["wrong_hints"]

    def total(self, *states: str) -> int:
        return sum(counts[state] for counts in self.counts.values() for state in states or STATES)

    def as_json(self) -> dict[str, Any]:
        counts = {project: dict(counts) for project, counts in self.counts.items()}
        return {"counts": counts, "named": self.named, "wrong_hints": self.wrong_hints}


def verify_part(part: Part) -> Tally:
    bounds = {test: part[name] for test, name in (("gte", "start"), ("lt", "end")) if part.get(name)}
    tally = Tally()
    for session_id in part.get("ids") or sorted(_in_database(isnull=False, **bounds)):
        try:
            subject = verification.verify(session_id, witness=_Subtrees, log_scanned=True)
            tally.wrong_hints += subject.outcome.details.pop("wrong_hints", 0)
            verdicts.record(subject, "audit")
        except NotFound:
            if (remembered := _remembered_by_a_verdict(session_id)) is None:
                if "ids" in part or Standing.objects.filter(session_id=session_id).exists():
                    continue
                remembered = Subject(session_id, clock.now())
                remembered.outcome.unproved("check_failed", "A row names a session by an id that cannot be read.")
            subject = remembered
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            # One row that nothing can read must not be a way to stop the audit.
            logger.exception("The audit could not verify a session.")
            subject = Subject(session_id, clock.now())
            subject.outcome.unproved("check_failed", "Verify could not read this session. See the worker's log.")
        _count(tally, subject)
    return tally


def _remembered_by_a_verdict(session_id: str) -> Subject | None:
    """A session that was wiped from the log and the store as well is still known if this site once verified it."""
    standing = Standing.objects.filter(session_id=session_id).first()
    if standing is None or standing.result["reason"] == "result_altered":
        return None
    subject = Subject(session_id, clock.now())
    subject.outcome.fail(Finding("session_missing", "This session was deleted, and so were its log entries."))
    raising.about_session(session_id, subject.outcome)
    return subject


def _count(tally: Tally, subject: Subject) -> None:
    outcome, state = subject.outcome, _state(subject)
    tally.counts[subject.project or ""][state] += 1
    if state in ("tampered", "vanished", "unverified"):
        entries = subject.history.entries
        tally.named.append(
            {
                "id": subject.id,
                "project": subject.project,
                "opened_at": subject.session.created_at if subject.session else entries[0].at if entries else None,
                "state": state,
                "verdict": outcome.verdict,
                "reason": outcome.reason,
                "summary": outcome.summary,
                "codes": sorted({finding.code for finding in outcome.findings}),
            }
        )


def _state(subject: Subject) -> str:
    outcome = subject.outcome
    if outcome.verdict == "tampered":
        return "tampered" if subject.session else "vanished"
    if outcome.verdict == "verified":
        return "verified"
    if set(outcome.reasons) <= {"open", "empty"}:
        return "open" if "open" in outcome.reasons else "inconclusive"
    # What an imported file never proved says nothing about this site.
    imported = (subject.origin or {}).get("kind") == "import"
    return "inconclusive" if imported and _FAULTS_OF_OURS.isdisjoint(outcome.reasons) else "unverified"


class _Subtrees(Inspection):
    """Counts the session's stored subtree hashes that are wrong. Verify itself never uses them."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._frontier, self._wrong = Frontier(), 0

    def batch(self, rows: Sequence[Any]) -> None:
        completed = self._frontier.extend([from_hex(row[-1]) for row in rows], STORED_FROM_LEVEL)
        self._wrong += logscan.wrong_subtrees(self.subject.id, completed)

    def finish(self) -> None:
        if self._wrong and not self.outcome.finding_count:
            self.outcome.details["wrong_hints"] = self._wrong
