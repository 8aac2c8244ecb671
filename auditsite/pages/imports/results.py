"""An import as the pages show it. Its verdict comes from its first session's hashed header, not from the job."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from ledger import reading
from ledger.models import Session
from verifier.checks.foreign.origins import Origin
from verifier.imports import originals
from verifier.models import Job, Standing
from verifier.tasks import imports

SESSIONS_SHOWN = 100
_WORST_FIRST = ("tampered", "unverified", "verified")


@dataclass(frozen=True)
class Described:
    """An imported session. `origin` is None if its header was changed."""

    session: Session
    origin: Origin | None
    body: dict[str, Any]

    @classmethod
    def of(cls, session: Session) -> "Described":
        shown = reading.session_body(session)
        origin = None if shown.state == "changed" else originals.origin_of(session)
        return cls(session, origin, (shown.body or {}) if shown.state == "sound" else {})

    @property
    def about(self) -> dict[str, Any]:
        return self.body.get("metadata", {}).get("import", {})


@dataclass
class ImportPage:
    job: Job
    visible: QuerySet[Session]

    @cached_property
    def result(self) -> dict[str, Any]:
        return imports.result_of(self.job) or {}

    @cached_property
    def first(self) -> Described | None:
        session = self.visible.filter(id__in=self.result.get("sessions", [])[:1]).first()
        return Described.of(session) if session else None

    @property
    def origin(self) -> Origin | None:
        return self.first.origin if self.first else None

    @property
    def title(self) -> str:
        return (self.first and self.first.about.get("file_name")) or f"Import {self.job.id[:8]}"

    @property
    def notes(self) -> list[str]:
        return [text for text in self.result["explanations"].values() if text != self.result["summary"]]

    def sessions(self) -> list[tuple[Described, Standing | None]]:
        """Those that need attention come first."""
        assert self.first and self.origin
        ids = originals.session_ids(self.first.session.project_id, self.origin)

        def urgency(session: Session) -> tuple[int, int]:
            origin = originals.origin_of(session)
            return (_WORST_FIRST.index(origin.verdict), origin.part) if origin else (0, 0)

        ranked = sorted(self.visible.filter(id__in=ids).only("origin"), key=urgency)[:SESSIONS_SHOWN]
        shown = self.visible.in_bulk([session.id for session in ranked])
        standings = Standing.objects.select_related("verification").in_bulk(list(shown))
        return [(Described.of(shown[session.id]), standings.get(session.id)) for session in ranked]
