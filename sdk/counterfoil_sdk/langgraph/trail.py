"""Checking a saver's thread against the site's record of it."""

import pickle
import re
from collections import Counter, defaultdict
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple

from counterfoil_sdk import Client
from counterfoil_sdk.langgraph import history
from counterfoil_sdk.langgraph.history import Recorded
from counterfoil_sdk.langgraph.stored import Place, Stored, digest_of

_FAILURES = {"differs", "missing", "unreadable", "writes_differ", "session_tampered"}
_EXCUSED = {None, "adopted", "deleted"}
"""Any other reason keeps `ok` false: a forged checkpoint looks just like one that was never recorded."""

_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, pickle.UnpicklingError, NotImplementedError)


def verify(client: Client, stored: Stored, thread_id: str, session_ids: list[str], timeout: float) -> dict[str, Any]:
    # The site is read first, so whatever it knows of was stored already, and a running graph raises no alarm.
    recorded = history.read(client, thread_id, session_ids)
    doubts = {session_id: _doubt(client.verify(session_id, timeout)) for session_id in session_ids}
    steps = []
    try:
        places = {place.digest: place for place in stored.places(thread_id)}
    except _DAMAGE as error:
        _raise_unless_damage(error)
        places, steps = {}, [_step(None, Recorded(), "listing_failed")]
    for key, entry in recorded.items():
        if entry.about:
            places.setdefault(key, Place(thread_id, entry.about["checkpoint_ns"], entry.about["checkpoint_id"]))

    for key, place in sorted(places.items(), key=lambda item: item[1].checkpoint_id):
        entry = recorded.get(key, Recorded())
        reason, recomputed = _compare(stored, place, entry)
        of_sessions = sorted(filter(None, (doubts[session_id] for session_id in entry.sessions)))
        steps.append(_step(place, entry, of_sessions[0] if of_sessions and reason in _EXCUSED else reason, recomputed))
    # A session can have lost the very records that would tell of a missing checkpoint.
    holding = {session_id for entry in recorded.values() if entry.about for session_id in entry.sessions}
    for session_id, doubt in doubts.items():
        if doubt and session_id not in holding:
            steps.append(_step(None, Recorded(where={"session": session_id}), doubt))

    statuses = Counter(step["status"] for step in steps)
    return {
        "thread_id": thread_id,
        "ok": statuses["PASS"] > 0 and all(step["reason"] in _EXCUSED for step in steps),
        "checkpoint_count": len(places),
        "verified": statuses["PASS"],
        "tampered_count": statuses["FAIL"],
        "steps": steps,
    }


def _doubt(result: dict[str, Any]) -> str | None:
    if result["verdict"] == "verified" or result["reason"] in ("open", "empty"):
        return None
    return f"session_{result['verdict']}"


def _compare(stored: Stored, place: Place, entry: Recorded) -> tuple[str | None, str | None]:
    """Why the checkpoint does not pass, if it does not, and its digest as it is now."""
    try:
        saved = stored.read(place)
        if saved is None:
            return "deleted" if entry.deleted else "missing" if entry.about else "not_recorded", None
        recomputed, of_writes = stored.checkpoint_digest(saved), _compare_writes(stored, saved, entry)
    except _DAMAGE as error:
        _raise_unless_damage(error)
        return "unreadable", None
    if entry.about is None or entry.deleted:  # A deletion is recorded after the fact, so this one was put back.
        return "not_recorded", recomputed
    if not _is_digest(entry.about["stored_digest"]):
        return "no_hash", recomputed
    if recomputed != entry.about["stored_digest"]:
        return "differs", recomputed
    return of_writes or ("adopted" if entry.adopted else None), recomputed


def _compare_writes(stored: Stored, saved: CheckpointTuple, entry: Recorded) -> str | None:
    """A task's ordinary writes come back in order. Its error, interrupt and answer have one slot each."""
    ordinary: dict[str, list[str]] = defaultdict(list)
    special: dict[str, dict[int, str]] = defaultdict(dict)
    for task_id, channel, value in saved.pending_writes or ():
        task, digest = digest_of(task_id), stored.write_digest(channel, value)
        if channel in WRITES_IDX_MAP and WRITES_IDX_MAP[channel] not in special[task]:
            special[task][WRITES_IDX_MAP[channel]] = digest
        else:
            ordinary[task].append(digest)
    found_count = sum(map(len, [*ordinary.values(), *special.values()]))
    for task, slots in entry.writes.items():
        found = special[task] | dict(zip(sorted(index for index in slots if index >= 0), ordinary[task], strict=False))
        for index, digests in slots.items():
            if found.get(index) not in digests:
                return "writes_differ" if all(map(_is_digest, digests)) else "no_hash"
    return "not_recorded" if found_count > sum(map(len, entry.writes.values())) else None


def _is_digest(text: str | None) -> bool:
    return re.fullmatch("[0-9a-f]{64}", text or "") is not None


def _raise_unless_damage(error: Exception) -> None:
    """The serializer raises this for a type it does not know, and a saver for a method that it lacks."""
    if isinstance(error, NotImplementedError) and "serialization type" not in str(error):
        raise error


def _step(place: Place | None, entry: Recorded, reason: str | None, recomputed: str | None = None) -> dict[str, Any]:
    return {
        "checkpoint_id": place and place.checkpoint_id,
        "checkpoint_ns": place and place.checkpoint_ns,
        **{name: entry.where.get(name) for name in ("session", "sequence", "blob_id")},
        "stored_hash": entry.about and entry.about["stored_digest"],
        "recomputed_hash": recomputed,
        "status": "PASS" if reason is None else "FAIL" if reason in _FAILURES else "UNVERIFIED",
        "reason": reason,
    }
