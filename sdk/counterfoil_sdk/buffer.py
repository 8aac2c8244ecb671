"""Writes that wait on disk while the site is down. Until delivered they are ordinary files, and prove nothing."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from counterfoil_sdk import wire
from counterfoil_sdk.errors import CounterfoilError, Refused, Unavailable
from counterfoil_sdk.transport import Transport
from counterfoil_sdk.writer import Writer

FILE_NAME = "buffer.sqlite3"
SECONDS_BETWEEN_TRIES = 5

logger = logging.getLogger("counterfoil_sdk")


class Buffer:
    """One queue for every process that is given the folder, so a run keeps its order through an outage."""

    def __init__(self, folder: str | os.PathLike[str], transport: Transport) -> None:
        self.path = Path(folder).absolute() / FILE_NAME
        self._transport = transport
        self._next_try = 0.0
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        with self._transaction() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS writes "
                "(position INTEGER PRIMARY KEY, opening BLOB, route TEXT, body BLOB, refusal TEXT)"
            )

    def keep(self, opening: dict[str, Any], route: str, body: Any) -> None:
        with self._transaction() as database:
            database.execute(
                "INSERT INTO writes (opening, route, body) VALUES (?, ?, ?)",
                (wire.dumps(opening), route, wire.dumps(body)),
            )

    def note_outage(self, error: Unavailable) -> None:
        logger.warning("%s Writes are waiting in %s.", error, self.path)
        self._next_try = time.monotonic() + SECONDS_BETWEEN_TRIES

    def clear_way(self, insist: bool = False) -> bool:
        """Deliver what waits, without retrying. False means that a new write has to queue behind it."""
        if time.monotonic() < self._next_try and not insist:
            return False
        try:
            self.deliver(retry_for=0)
        except Unavailable as error:
            self.note_outage(error)
            return False
        return True

    def deliver(self, retry_for: float) -> int:
        """Send what waits, oldest first, and return how many writes the site took."""
        writers: dict[bytes, Writer] = {}
        delivered = 0
        while True:
            # The transaction is the lock: two processes never send at once, and a crash only causes a repeat.
            with self._transaction() as database:
                row = database.execute(
                    "SELECT position, opening, route, body FROM writes WHERE refusal IS NULL ORDER BY position LIMIT 1"
                ).fetchone()
                if row is None:
                    self._next_try = 0
                    return delivered
                position, opening, route, body = row
                if opening not in writers:
                    writers[opening] = Writer(self._transport, wire.loads(opening), checked=False)
                try:
                    _send(writers[opening], route, wire.loads(body), time.monotonic() + retry_for)
                except Refused as refusal:
                    if refusal.status in (401, 403) or not refusal.code:
                        raise  # The token or the address is at fault, not this write.
                    logger.error("%s The write is kept in %s, at position %d.", refusal, self.path, position)
                    database.execute("UPDATE writes SET refusal = ? WHERE position = ?", (ascii(refusal), position))
                else:
                    database.execute("DELETE FROM writes WHERE position = ?", (position,))
                    delivered += 1

    def refusals(self) -> list[tuple[int, str]]:
        with self._transaction() as database:
            return database.execute("SELECT position, refusal FROM writes WHERE refusal IS NOT NULL").fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=600, isolation_level=None)) as database:
                database.executescript("PRAGMA synchronous=EXTRA; PRAGMA secure_delete=ON; BEGIN IMMEDIATE")
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            raise CounterfoilError(f"The buffer {self.path} cannot be used: {error}.") from error


def _send(writer: Writer, route: str, body: Any, deadline: float) -> None:
    if route == "seal":
        writer.seal(deadline)
    else:
        writer.write(route, body, deadline)
