"""Storing spans: each one once, in the open session of its run, else its conversation, else its trace."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ledger import actions, database, inputs, projects, reading, recording, runs, sessions, sitelog
from ledger.actions import Draft
from ledger.errors import Conflict, Invalid, TooLarge
from ledger.models import Record, Session
from ledger.models.capture import TracePart
from ledger.otlp import genai
from ledger.otlp.spans import Span

MAX_SPANS = 20_000
MAX_STORED_BYTES = 128 * 2**20
"""Every record repeats its resource, so a small request can stand for a great deal."""

_IDS_A_QUERY = 500
_SESSIONS_A_HEAD = 16
"""Other writers wait while these are opened."""
_REFUSALS = (Invalid, Conflict, TooLarge)


@dataclass
class Delivery:
    stored: int = 0
    sessions: list[str] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    """How many spans were not stored, by reason. A repeat of a stored span is not among them."""

    def add(self, other: "Delivery") -> None:
        self.stored += other.stored
        self.sessions += other.sessions
        self.rejected += other.rejected


class _Arrival(NamedTuple):
    span: Span
    trace: str
    draft: Draft


class _Destination(NamedTuple):
    run: str
    conversation: str | None = None
    named: bool = False
    """The sender named the run, so other ways in may be joining it."""


def receive(project_id: str, submitter: str, spans: list[Span]) -> Delivery:
    """Each session's share is stored whole or not at all. After an outage, the exporter's retry stores the rest."""
    delivery = Delivery()
    shares = _shares(project_id, list(_drafted(project_id, spans, delivery)))
    unnamed = [to for to in shares if not to.named]
    for start in range(0, len(unnamed), _SESSIONS_A_HEAD):
        group = {to: shares[to] for to in unnamed[start : start + _SESSIONS_A_HEAD]}
        with suppress(*_REFUSALS):  # then each is tried alone, below
            for to, part in _store_new(project_id, submitter, group).items():
                delivery.add(part)
                del shares[to]
    for to, share in shares.items():
        try:
            delivery.add(_store(project_id, submitter, to, share))
        except _REFUSALS as refusal:
            delivery.rejected[f"{refusal.field}: {refusal}" if refusal.field else str(refusal)] += len(share)
    return delivery


def _drafted(project_id: str, spans: list[Span], delivery: Delivery) -> Iterator[_Arrival]:
    size = 0
    for number, span in enumerate(spans, 1):
        if number > MAX_SPANS or size > MAX_STORED_BYTES:
            limits = f"{MAX_SPANS:,} spans, making {MAX_STORED_BYTES // 2**20} MiB of records"
            raise TooLarge("too_many_spans", f"A request may hold at most {limits}. Export smaller batches.")
        if not genai.is_evidence(span):
            delivery.rejected["Not a GenAI span. To record it, give it the attribute counterfoil.action_type."] += 1
        elif not span.has_valid_ids:
            delivery.rejected["A trace id must have 16 bytes and a span id 8, not all zero."] += 1
        else:
            record_id = projects.foreign_id(project_id, f"span:{span.trace_id}:{span.span_id}")
            try:
                [draft] = actions.drafts_of([{**genai.action_of(span), "id": record_id}], project_id)
            except (Invalid, TooLarge) as refusal:
                size += inputs.MAX_BODY_BYTES * isinstance(refusal, TooLarge)
                delivery.rejected[str(refusal)] += 1
            else:
                size += len(draft.body)
                yield _Arrival(span, projects.foreign_id(project_id, f"trace:{span.trace_id}"), draft)


def _shares(project_id: str, arrivals: list[_Arrival]) -> dict[_Destination, list[_Arrival]]:
    """A span that names no conversation follows its trace: first within this request, then from earlier ones."""
    names = [genai.conversation_of(arrival.span) for arrival in arrivals]
    own = [name and projects.foreign_id(project_id, f"conversation:{name}") for name in names]
    of_trace: dict[str, str | None] = {}
    for arrival, conversation in zip(arrivals, own, strict=True):
        of_trace[arrival.trace] = of_trace.get(arrival.trace) or conversation
    for traces in _chunks([trace for trace, conversation in of_trace.items() if not conversation]):
        earlier = TracePart.objects.filter(trace__in=traces, conversation__isnull=False).order_by("-id")
        of_trace.update(earlier.values_list("trace", "conversation"))

    shares = defaultdict(list)
    for arrival, conversation in zip(arrivals, own, strict=True):
        if run := genai.run_of(arrival.span):
            destination = _Destination(run, named=True)
        elif conversation := conversation or of_trace[arrival.trace]:
            destination = _Destination(f"otlp:conversation:{conversation}", conversation)
        else:
            destination = _Destination(f"otlp:trace:{arrival.span.trace_id}")
        shares[destination].append(arrival)
    return shares


def _store_new(
    project_id: str, submitter: str, shares: dict[_Destination, list[_Arrival]]
) -> dict[_Destination, Delivery]:
    """Those shares that open a run's first session, under one signed head: the head is much of a session's cost.

    A session that exists is left out, because it may not be locked once the log is.
    """
    first_parts = {runs.part_id(project_id, to.run, 0): to for to in shares}
    with sitelog.writing():
        database.lock(f"spans {project_id}")
        for known in Session.objects.filter(id__in=list(first_parts)).values_list("id", flat=True):
            del first_parts[known]
        return {to: _store(project_id, submitter, to, shares[to], first=id) for id, to in first_parts.items()}


def _store(
    project_id: str, submitter: str, to: _Destination, share: list[_Arrival], first: str | None = None
) -> Delivery:
    """`first` is the id of the run's first session, if that is known not to exist."""
    delivery = Delivery()
    with sitelog.writing():
        # A retry may overtake the request that it repeats, and be routed differently.
        database.lock(f"spans {project_id}")
        fresh, contradicting = _not_yet_stored(share)
        if fresh:
            opening = _opening(project_id, to, [arrival.span for arrival in fresh])
            if first:
                session, opened = sessions.open_session(project_id, submitter, {**opening, "id": first})
            else:
                session, opened = _join(project_id, submitter, to.run, opening)
            for chunk in _chunks(fresh):
                recording.append(session.id, submitter, [arrival.draft for arrival in chunk])
            parts = [
                TracePart(trace=trace, session=session.id, conversation=to.conversation, opened=opened)
                for trace in dict.fromkeys(arrival.trace for arrival in fresh)
            ]
            TracePart.objects.bulk_create(parts, ignore_conflicts=True)
            delivery = Delivery(len(fresh), [session.id])
    if contradicting:
        delivery.rejected["A span with this id is stored already, with other content."] += contradicting
    return delivery


def _not_yet_stored(share: list[_Arrival]) -> tuple[list[_Arrival], int]:
    bodies: dict[str, bytes | None] = {}
    for chunk in _chunks(share):
        holders = TracePart.objects.filter(trace__in={arrival.trace for arrival in chunk}).values("session")
        stored = Record.objects.filter(session_id__in=holders, id__in=[arrival.draft.id for arrival in chunk])
        bodies.update(stored.values_list("id", "body"))
    fresh, contradicting = [], 0
    for arrival in share:
        record_id = str(arrival.draft.id)
        if record_id not in bodies:
            bodies[record_id] = arrival.draft.body
            fresh.append(arrival)
        elif bodies[record_id] not in (None, arrival.draft.body):  # an erased span stays erased
            contradicting += 1
    return fresh, contradicting


def _join(project_id: str, submitter: str, run: str, opening: dict[str, Any]) -> tuple[Session, bool]:
    while True:
        session, opened = runs.join(project_id, submitter, run, opening)
        if sessions.locked(session.id).sealed_at is None:  # or the idle seal came between the two
            return session, opened


def _opening(project_id: str, to: _Destination, spans: list[Span]) -> dict[str, Any]:
    names = [*map(genai.external_id_of, spans), *map(genai.conversation_of, spans)]
    external_id = next(filter(None, names), None)
    if external_id is None and to.conversation:
        first = Session.objects.filter(id=runs.part_id(project_id, to.run, 0)).first()
        shown = reading.session_body(first) if first else None
        external_id = shown.body.get("external_id") if shown and shown.body and shown.state == "sound" else None
    subjects = {repr(subject): subject for span in spans for subject in genai.subjects_of(span)}
    return {
        "agent_id": genai.agent_of(spans),
        "external_id": external_id or spans[0].trace_id,
        "platform": "OpenTelemetry",
        "subjects": list(subjects.values()) or None,
        "metadata": {"capture": genai.CAPTURE},
    }


def _chunks(items: list[Any]) -> Iterator[list[Any]]:
    return (items[start : start + _IDS_A_QUERY] for start in range(0, len(items), _IDS_A_QUERY))
