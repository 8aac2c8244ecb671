"""One report across the sessions that concern a case. Its bundle holds every record of each in full."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ledger import database, reading
from ledger.models import Session
from verifier.reports import guidance, session_report
from verifier.reports.document import (
    TONES,
    Banner,
    Block,
    Bullets,
    Facts,
    Heading,
    Mark,
    Mono,
    Paragraph,
    Section,
    Table,
    Text,
)
from verifier.reports.examined import Content, Draft, Examined, banner, brief, counted, when

MAX_PRINTED = 200
_PRINTED_LENGTH = 900
_WORST_FIRST = ("tampered", "unverified", "verified")
_MEMBERS = {"input": "Input", "output": "Output", "reasoning": "Rationale", "subjects": "Concerns"}
_SELECTION = (
    "Whoever asked for this report chose its sessions. It does not prove that no other session concerns the case."
)


def compose(draft: Draft, found: Mapping[str, Sequence[int]]) -> Content:
    """`found` gives, by session, the records to print."""
    counts: Counter[str] = Counter(examined.outcome.verdict for examined in draft.examined)
    verdict = next(verdict for verdict in _WORST_FIRST if counts[verdict])
    summary, limits = _summary(counts), _limits(draft.examined)
    facts = [
        ("Sessions", f"{len(draft.examined):,}, each checked afresh for this report"),
        ("Records checked", f"{sum(examined.outcome.details.get('count', 0) for examined in draft.examined):,}"),
        ("Requested", draft.requested),
        ("In the bundle", "Every record of these sessions, with its full input, output and rationale"),
    ]
    sections = [
        Section("", [Banner(TONES[verdict], verdict.capitalize(), summary)]),
        Section("Scope", [Facts(facts), _overview(draft.examined)]),
        Section("Limits of this verdict", [Bullets(list(limits.values()))]),
        guidance.NOT_PROVED,
    ]
    each = max(1, MAX_PRINTED // len(draft.examined))
    for number, examined in enumerate(draft.examined, 1):
        blocks = [*_standing(examined), *_records(examined, found.get(examined.id, [])[:each])]
        sections.append(Section(f"{number}. {session_report.title_of(examined)}", blocks, new_page=number == 1))
    return Content("Case report", _subtitle(draft.examined), sections, summary, verdict, None, limits)


def _summary(counts: Counter[str]) -> str:
    total = counts.total()
    if counts["verified"] == total:
        return "The session in this case is verified." if total == 1 else f"All {total:,} sessions are verified."
    parts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _WORST_FIRST if counts[verdict])
    return f"Of {counted(total, 'session')} in this case: {parts}."


def _limits(sessions: Sequence[Examined]) -> dict[str, str]:
    limits = {"chosen_sessions": _SELECTION}
    for code in dict.fromkeys(code for examined in sessions for code in examined.outcome.limits):
        having = {
            number: one.outcome.limits[code] for number, one in enumerate(sessions, 1) if code in one.outcome.limits
        }
        first, sentence = next(iter(having.items()))
        which = f"Session {first}" + (f" (and {len(having) - 1:,} more)" if len(having) > 1 else "")
        limits[code] = f"{which}: {sentence}"
    return limits


def _subtitle(sessions: Sequence[Examined]) -> str:
    first, others = session_report.title_of(sessions[0]), len(sessions) - 1
    return f"{first}, and {counted(others, 'more session')}" if others else first


def _overview(sessions: Sequence[Examined]) -> Table:
    rows: list[list[Text]] = [
        [
            str(number),
            session_report.title_of(examined),
            when(examined.session.created_at) if examined.session else "",
            Mark(verdict.tone, verdict.word),
        ]
        for number, examined in enumerate(sessions, 1)
        for verdict in [banner(examined.outcome)]
    ]
    return Table(["No.", "Session", "Opened", "Verdict"], rows, [0, 1, 0, 0])


def _standing(examined: Examined) -> list[Block]:
    outcome = examined.outcome
    said = [*(finding.message for finding in outcome.findings[:10]), *outcome.reasons.values()]
    notes = [note for note in said if note != outcome.summary] + list(outcome.limits.values())
    return [banner(outcome), Facts(session_report.scope(examined)), *([Bullets(notes)] if notes else [])]


def _records(examined: Examined, sequences: Sequence[int]) -> list[Block]:
    blocks: list[Block] = []
    with database.snapshot():
        session = Session.objects.filter(id=examined.id).first()
        for sequence in sequences:
            if session and (shown := reading.record(session, sequence)):
                kind = brief(shown.row.action_type, 40).replace("_", " ")
                blocks += [Heading(f"Record {sequence}: {kind}, {when(shown.row.timestamp)}"), _content(shown)]
    return blocks


def _content(shown: reading.ShownRecord) -> Block:
    if shown.state == "erased":
        return Paragraph("Its content has been erased.")
    if shown.state != "sound":
        return Paragraph("Its content could not be proved, so it is not printed. The bundle has it as it is stored.")
    body: dict[str, Any] = shown.body or {}
    labels = {name: label for name, label in _MEMBERS.items() if name in body} or {name: name for name in body}
    rows = [(brief(label, 30), brief(body[name], _PRINTED_LENGTH)) for name, label in labels.items()]
    return Facts([*rows, ("Hash", Mono(shown.row.hash))])
