"""Issued reports in the store: handing out their files, and deleting those that hold erased content."""

from collections.abc import Iterator
from typing import Literal

from django.db.models import QuerySet

from ledger import clock, store
from ledger.errors import Conflict, Gone
from verifier.models.reports import Report

Part = Literal["pdf", "zip"]


def name(report_id: str, digest: str | None, part: Part) -> str:
    """Named by digest, so that two workers that both believe the job is theirs cannot mix their files."""
    return f"reports/{report_id}/{digest}.{part}"


def issued() -> QuerySet[Report]:
    return Report.objects.filter(issued_at__isnull=False)


def read(report: Report, part: Part) -> Iterator[bytes]:
    """The file in pieces, once it has been found to be the one that was issued."""
    if report.erased_at:
        raise Gone("erased", "This report was deleted because it held content that has been erased. Make a new one.")
    if not report.authentic:
        raise Conflict("report_altered", report.result["summary"])
    digest = report.pdf_sha256 if part == "pdf" else report.bundle_sha256
    stored = name(report.id, digest, part)
    pieces = store.chunks(stored) if store.digest(stored) == digest else None
    if pieces is None:
        raise Conflict("report_altered", "The stored copy of this report was changed or removed. Make a new report.")
    return pieces


def covering(session_id: str) -> QuerySet[Report]:
    """Every report whose files may hold content of the session, including any still being made."""
    return Report.objects.filter(covers__session=session_id)


def delete_covering(session_id: str) -> list[str]:
    """Delete the files of every report that covers the session, and return the ids of those that had been issued.

    Call it after the erasure has committed; it is safe to repeat. A report that is being made starts again.
    """
    for report_id in list(covering(session_id).values_list("id", flat=True)):
        Report.objects.filter(id=report_id, erased_at=None).update(erased_at=clock.now())
        delete_files(report_id)
    return list(
        covering(session_id).filter(issued_at__isnull=False).exclude(erased_at=None).values_list("id", flat=True)
    )


def delete_files(report_id: str, keep: tuple[str, ...] = ()) -> None:
    for stored in list(store.names(f"reports/{report_id}")):
        if stored not in keep:
            store.delete(stored)
