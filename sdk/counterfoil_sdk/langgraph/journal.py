"""Which session a thread is recorded in, and the entries that are still owed to it after an outage."""

import os
import threading
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from counterfoil_sdk import Client, Refused, Session, Unavailable
from counterfoil_sdk.langgraph.entries import CAPTURE
from counterfoil_sdk.langgraph.stored import digest_of

_THREADS_KEPT = 1000
_CONFIG_KEYS = {"counterfoil_external_id": "external_id", "counterfoil_subjects": "subjects"}
_TOO_LARGE = {"$opaque": "too large to record"}


@dataclass
class _Thread:
    options: dict[str, Any]
    session: Session
    owed: deque[dict[str, Any]] = field(default_factory=deque)
    written: bool = False
    noted: str | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Journal:
    """Without a run, each thread is a run of its own, so that every process that continues it joins one session."""

    def __init__(self, client: Client, agent_id: str, run: str | None, options: dict[str, Any]) -> None:
        self.client = client
        self.run = os.environ.get("COUNTERFOIL_RUN", "") if run is None else run
        self.written: set[str] | None = None
        """The threads written to, while someone wants to know."""
        self._agent_id = agent_id
        self._options = {name: value for name, value in options.items() if value is not None}
        self._threads: dict[str, _Thread] = {}
        self._lock = threading.Lock()

    def write(self, thread_id: str, entry: dict[str, Any], config: Mapping[str, Any] | None = None) -> None:
        given = (config or {}).get("configurable", {})
        options = {name: given[key] for key, name in _CONFIG_KEYS.items() if given.get(key) is not None}
        with self._lock:
            thread = self._thread(thread_id, options)
            thread.owed.append(entry)
            if self.written is not None:
                self.written.add(thread_id)
        self._deliver(thread_id, thread)

    def flush(self, thread_id: str | None = None) -> None:
        self.client.flush()
        with self._lock:
            threads = [item for item in self._threads.items() if thread_id in (None, item[0])]
        for name, thread in threads:
            self._deliver(name, thread)

    def session(self, thread_id: str) -> Session:
        with self._lock:
            return self._thread(thread_id, {}).session

    def seal(self, thread_id: str) -> None:
        self.flush(thread_id)
        with self._lock:
            own = self._threads.get(thread_id)
        for found in self.client.run_sessions(self.run or _own_run(thread_id)):
            if found["status"] != "open":
                continue
            if own and own.session.id == found["id"]:
                own.session.seal()  # a sole writer confirms its head
            else:
                self.client.request("POST", f"sessions/{found['id']}/seal/", {})

    def session_ids(self, thread_id: str) -> list[str]:
        """Every session that may hold part of the thread."""
        noted = [part["session"] for part in self.client.items(f"threads/?thread={digest_of(thread_id)}")]
        runs = filter(None, (_own_run(thread_id), self.run))
        return list(dict.fromkeys([*noted, *(found["id"] for run in runs for found in self.client.run_sessions(run))]))

    def _thread(self, thread_id: str, options: dict[str, Any]) -> _Thread:
        thread = self._threads.pop(thread_id, None)
        options = (thread.options if thread else {"external_id": thread_id, **self._options}) | options
        if thread is None or thread.options != options:
            run = self.run or _own_run(thread_id)
            session = self.client.session(self._agent_id, run=run, capture=CAPTURE, **options)
            thread = thread or _Thread(options, session)
            thread.options, thread.session, thread.written = options, session, False
        oldest = next(iter(self._threads), None)
        if oldest is not None and len(self._threads) >= _THREADS_KEPT and (dropped := self._threads.pop(oldest)).owed:
            self._threads[oldest] = dropped
        self._threads[thread_id] = thread
        return thread

    def _deliver(self, thread_id: str, thread: _Thread) -> None:
        with thread.lock:
            while thread.owed:
                try:
                    self._note(thread_id, thread)
                    self._send(thread.session, thread.owed[0])
                except Refused as refusal:
                    if refusal.status not in (401, 403, 409):  # it would be refused for ever, and block the rest
                        thread.owed.popleft()
                    raise
                thread.owed.popleft()
                thread.written = True
            if thread.written:  # The run may have moved on to a linked session, or been out of reach.
                self._note(thread_id, thread)

    def _send(self, session: Session, entry: dict[str, Any], shortened: bool = False) -> None:
        try:
            session.checkpoint(**entry) if "state" in entry else session.record(**entry)
        except Refused as refusal:
            if refusal.code == "id_conflict":
                return  # The id is ours alone, so a try whose answer was lost stored it, under other subjects or rules.
            if refusal.status != 413 or shortened:
                raise
            self._send(session, {**entry, "state" if "state" in entry else "output": _TOO_LARGE}, True)

    def _note(self, thread_id: str, thread: _Thread) -> None:
        """A shared run's name says nothing of its threads, so the site is told where to look."""
        if self.run and (session_id := thread.session.open().id) != thread.noted:
            try:
                self.client.request("POST", "threads/", {"thread": digest_of(thread_id), "session": session_id})
            except Unavailable:
                return  # The write that follows raises or is buffered, and the next one tries again.
            thread.noted = session_id


def _own_run(thread_id: str) -> str:
    return f"langgraph:{digest_of(thread_id)}"
