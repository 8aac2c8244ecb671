"""What SQLite and PostgreSQL do differently: snapshots, locks, and reading and writing records in bulk."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import sha256
from typing import Any

from django.db import connection, transaction

from ledger.fields import new_id
from ledger.format.evidence import RecordRow

_FETCH_ROWS = 1024
_FETCH_BYTES = 1024 * 1024
_COLUMNS = [f'"{name}"' for name in RecordRow._fields]
_TYPES = ["int8", *["text"] * 8, "bytea", "bytea", "text"]


def is_sqlite() -> bool:
    return connection.vendor == "sqlite"


def tolerate_damaged_text(connection: Any, **_: Any) -> None:
    if connection.vendor == "sqlite":
        connection.connection.text_factory = _lenient_text


def _lenient_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


@contextmanager
def snapshot() -> Iterator[None]:
    """A read-only view of one moment that blocks no writer. Inside a transaction, that transaction's view."""
    if connection.in_atomic_block:
        yield
    elif is_sqlite():
        connection.ensure_connection()
        mode, connection.transaction_mode = connection.transaction_mode, "DEFERRED"
        try:
            with transaction.atomic():
                yield
        finally:
            connection.transaction_mode = mode
    else:
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield


def lock(name: str) -> None:
    """Hold `name` until the transaction ends. On SQLite a write transaction already excludes every other."""
    if not is_sqlite():
        number = int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)
        connection.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [number])


def insert_records(session_id: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows have the shape of `RecordRow`."""
    columns = ", ".join([*_COLUMNS, "session_id"])
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if is_sqlite() or len(rows) < 8:
            statement = f"INSERT INTO ledger_record ({columns}) VALUES ({', '.join(['%s'] * (len(_COLUMNS) + 1))})"
            cursor.executemany(statement, [(*row, session_id) for row in rows])
        else:
            with cursor.copy(f"COPY ledger_record ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types([*_TYPES, "text"])
                for row in rows:
                    copy.write_row((*row, session_id))


def record_batches(session_id: str) -> Iterator[list[Any]]:
    """Every row of a session in order, as plain tuples in the shape of `RecordRow`. Call it in a `snapshot`.

    One cursor reads them all: paging by sequence would skip a forged row that repeats a number.
    """
    connection.ensure_connection()
    with connection.wrap_database_errors:
        yield from _sqlite_batches(session_id) if is_sqlite() else _postgresql_batches(session_id)


def _sqlite_batches(session_id: str) -> Iterator[list[Any]]:
    # SQLite stores any type in any column. The casts make Verify hash what a page would show.
    casts = {"int8": "{}", "text": "CAST({} AS TEXT)", "bytea": "CAST({} AS BLOB)"}
    columns = ", ".join(casts[kind].format(name) for name, kind in zip(_COLUMNS, _TYPES, strict=True))
    query = f"SELECT {columns} FROM ledger_record WHERE session_id = ? ORDER BY sequence LIMIT -1 OFFSET ?"
    raw = connection.connection
    read, decode = 0, str
    with closing(raw.cursor()) as cursor:
        cursor.execute(query, (session_id, 0))
        while True:
            batch, size = [], 0
            raw.text_factory = decode
            try:
                for row in cursor:
                    batch.append(row)
                    size += len(row[10] or b"") + _FETCH_BYTES // _FETCH_ROWS // 2
                    if size > _FETCH_BYTES:
                        break
            except sqlite3.OperationalError as error:
                if decode is not str or "decode" not in str(error):
                    raise
                # Some text is not UTF-8. Go on from this batch with the slower, lenient decoder.
                decode = _lenient_text  # type: ignore[assignment]
                cursor.execute(query, (session_id, read))
                continue
            finally:
                raw.text_factory = _lenient_text
            if not batch:
                return
            read += len(batch)
            yield batch


def _postgresql_batches(session_id: str) -> Iterator[list[Any]]:
    # Large bodies are left out of the bulk read and fetched one by one, so that a batch stays small.
    large = "octet_length(body) > 16384"
    columns = ", ".join([*_COLUMNS[:10], f"CASE WHEN {large} THEN '\\x'::bytea ELSE body END", _COLUMNS[11]])
    query = f"SELECT {columns} FROM ledger_record WHERE session_id = %s ORDER BY sequence"
    one = "SELECT body FROM ledger_record WHERE session_id = %s AND sequence = %s AND id = %s"
    with connection.connection.cursor(name=f"records-{new_id()}", binary=True) as cursor:
        cursor.execute(query, [session_id])
        while rows := cursor.fetchmany(_FETCH_ROWS):
            start = 0
            for index in [index for index, row in enumerate(rows) if row[10] == b""]:
                with connection.connection.cursor(name=f"body-{new_id()}", binary=True) as single:
                    bodies = single.execute(one, [session_id, *rows[index][:2]]).fetchmany(2)
                body = bodies[0][0] if len(bodies) == 1 else b""
                yield [*rows[start:index], (*rows[index][:10], body, rows[index][11])]
                start = index + 1
            if start < len(rows):
                yield rows[start:] if start else rows
