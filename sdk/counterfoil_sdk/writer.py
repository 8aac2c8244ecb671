"""Puts writes into the right session, one at a time: opens or joins it, and follows a run past its seal."""

import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from counterfoil_sdk import wire
from counterfoil_sdk.chain import Chain
from counterfoil_sdk.errors import ChainMismatch, Refused, Unavailable
from counterfoil_sdk.transport import Transport

UNNAMED_AGENT = "unnamed-agent"
"""The commands' default. In a run that has a named agent already, their records go under that name."""

_SEALS_TO_OUTRUN = 5


class Writer:
    """`opening` is the body that makes the session. It has a `run`, or an `id`; an `id` alone names one that exists.

    A writer that delivers for someone else never saw their head. It is not `checked`, and confirms nothing.
    """

    def __init__(self, transport: Transport, opening: dict[str, Any], checked: bool = True) -> None:
        self.opening = opening
        self._checked = checked
        self.chain: Chain | None = None
        self._transport = transport
        self._lock = threading.RLock()
        self._late_subjects: list[Any] = []
        self._late_external_id: str | None = None
        self._unanswered: list[str] = []

    def open(self, deadline: float) -> Chain:
        with self._lock:
            if self.chain is None:
                self.chain = self._join(deadline) if "run" in self.opening else self._create(deadline)
                self.chain.allow_for(self._unanswered)
                self._unanswered.clear()
            return self.chain

    def find(self, deadline: float) -> Chain:
        """`open` for sealing and verifying, which must not add an empty session to a run that has ended."""
        with self._lock:
            if self.chain or "run" not in self.opening:
                return self.open(deadline)
            run = self.opening["run"]
            if not (found := run_sessions(self._transport, run, deadline)):
                raise no_such_run(run)
            return Chain(self._transport, found[-1]["id"], found[-1]["count"], found[-1]["head"], shared=True)

    def allow_for(self, ids: list[str]) -> None:
        with self._lock:
            if self.chain:
                self.chain.allow_for(ids)
            else:
                self._unanswered += ids

    def write(self, route: str, body: Any, deadline: float) -> dict[str, Any]:
        """Append a list of `records`, one of the `checkpoints` or a part of `replays`. The answer gains `session`."""
        if route == "replays":
            return self._append(route, lambda: body, ["replay"], deadline)
        if isinstance(body, list):
            return self._append(route, lambda: [self._own(record) for record in body], ids_in(body), deadline)
        return self._append(route, lambda: self._own(body), ids_in(body), deadline)

    def seal(self, deadline: float) -> dict[str, Any]:
        with self._lock:
            chain = self.find(deadline)
            for _ in range(2):
                seen = {"count": chain.count, "head": chain.head} if self._checked and chain.sole else {}
                try:
                    answer = self._transport.request("POST", f"sessions/{chain.session}/seal/", seen, deadline)
                except Refused as refusal:
                    if refusal.code != "head_mismatch":
                        raise
                    chain.resynchronise(deadline)
                    continue
                if self._checked and answer["head"] != chain.head:
                    chain.confirm_head(deadline)
                return {**answer, "session": chain.session}
            raise ChainMismatch(f"Session {chain.session} does not end at the head that this writer saw, {chain.head}.")

    def _append(self, route: str, body: Callable[[], Any], ids: list[str], deadline: float) -> dict[str, Any]:
        with self._lock:
            for seals_met in range(_SEALS_TO_OUTRUN + 1):
                chain = self.open(deadline)
                try:
                    answer = self._transport.request("POST", f"sessions/{chain.session}/{route}/", body(), deadline)
                    if self._checked:
                        chain.extend(answer, ids, deadline)
                    break
                except Unavailable:
                    chain.allow_for(ids)
                    raise
                except Refused as refusal:
                    if refusal.code != "session_sealed" or not chain.shared or seals_met == _SEALS_TO_OUTRUN:
                        raise
                    self.chain = None
            return {**answer, "session": chain.session}

    def _create(self, deadline: float) -> Chain:
        if "agent_id" in self.opening:
            self._transport.request("POST", "sessions/", self.opening, deadline)
        return Chain(self._transport, self.opening["id"], 0, None, shared=False)

    def _join(self, deadline: float) -> Chain:
        answer = self._transport.request("POST", "runs/", self.opening, deadline)
        theirs = wire.loads(answer.get("body") or "{}")
        self._late_subjects = [s for s in self.opening.get("subjects", []) if s not in theirs.get("subjects", [])]
        external_id = self.opening.get("external_id")
        self._late_external_id = None if external_id == theirs.get("external_id") else external_id
        return Chain(self._transport, answer["id"], answer["count"], answer["head"], shared=True)

    def _own(self, record: dict[str, Any]) -> dict[str, Any]:
        """In a run, the session's header is the first comer's. Whatever it lacks of ours goes in each record."""
        if "run" not in self.opening:
            return record
        agent = self.opening["agent_id"]
        record = {**({} if agent == UNNAMED_AGENT else {"agent_id": agent}), **record}
        subjects, metadata = record.get("subjects", []), record.get("metadata", {})
        if self._late_subjects and isinstance(subjects, list):
            record["subjects"] = subjects + [subject for subject in self._late_subjects if subject not in subjects]
        if self._late_external_id and isinstance(metadata, dict):
            record["metadata"] = {"external_id": self._late_external_id, **metadata}
        return record


def run_sessions(transport: Transport, run: str, deadline: float | None = None) -> list[dict[str, Any]]:
    """Oldest first, by their links and not by clocks, which differ between servers."""
    found = list(transport.items(f"sessions/?run={quote(run, safe='', errors='replace')}", deadline)) if run else []
    before = {each["id"]: each["origin"].get("session") for each in found if isinstance(each["origin"], dict)}

    def ancestors(session: dict[str, Any]) -> int:
        id, count = session["id"], 0
        while id in before and count < len(found):
            id, count = before[id], count + 1
        return count

    return sorted(found, key=ancestors)


def no_such_run(run: str) -> Refused:
    message = f"This token's project has no run named {run!r}. A run exists from its first record."
    return Refused(message, 404, "not_found")


def ids_in(body: Any) -> list[str]:
    return [record["id"] for record in (body if isinstance(body, list) else [body])]
