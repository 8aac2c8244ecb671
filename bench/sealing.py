"""A seal and a record's proof at 1,000 and 1,000,000 records, and the storage that a record takes."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from bench.harness import against_target, temporary_site

SMALL, LARGE = 1_000, 1_000_000


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def database_bytes() -> int:
    from django.db import connection

    sqlite = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    with connection.cursor() as cursor:
        cursor.execute(sqlite if connection.vendor == "sqlite" else "SELECT pg_database_size(current_database())")
        return int(cursor.fetchone()[0])


def main() -> None:
    with temporary_site() as site:
        from ledger import proofs, sealing
        from ledger.models import Record

        empty = database_bytes()
        large = site.filled(LARGE, seal=False)
        per_record, body = (database_bytes() - empty) / LARGE, Record.objects.get(session_id=large, sequence=7).body
        print(f"Storage: {per_record:,.0f} bytes a record with a body of {len(body):,}, before the search index")

        small = [site.filled(SMALL, seal=False) for _ in range(9)]
        seal_small = statistics.median(milliseconds(partial(sealing.seal, id_, site.submitter)) for id_ in small)
        seal_large = milliseconds(partial(sealing.seal, large, site.submitter))  # a session seals only once
        print(f"Seal: {seal_small:.1f} ms at {SMALL:,} records, {seal_large:.1f} ms at {LARGE:,}")
        against_target("  large over small", seal_large / seal_small, at_most=3)

        prove_small, prove_large = (
            statistics.median(milliseconds(partial(proofs.record_proof, id_, at)) for at in range(3, size, size // 100))
            for id_, size in ((small[0], SMALL), (large, LARGE))
        )
        print(f"Proof: {prove_small:.1f} ms at {SMALL:,} records, {prove_large:.1f} ms at {LARGE:,}")
        against_target("  large over small", prove_large / prove_small, at_most=3)


if __name__ == "__main__":
    main()
