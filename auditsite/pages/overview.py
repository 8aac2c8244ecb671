"""The first page: what needs attention, then how things stand."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Case, Count, QuerySet, When
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils import timezone

from auditsite.accounts import roles
from auditsite.accounts.access import PageRequest, allow
from auditsite.display import listing
from auditsite.pages import slots
from auditsite.pages.sessions import first_session
from auditsite.templatetags.ui import LOOKS
from ledger import clock, database
from ledger.models import Session

SHOWN = 5
CHART_DAYS = 30
CHART_ORDER = ("verified", "intact", "unchecked", "unverified", "tampered")

slots.link("Overview", "overview", icon="overview", order=10)


@allow(roles.READ)
def overview(request: PageRequest) -> HttpResponse:
    visible = request.principal.sessions()
    with database.snapshot():
        counts = visible.aggregate(**_by_verdict())
        tampered = listing.rows(visible.filter(standing__verdict="tampered").order_by("-standing__at", "-id")[:SHOWN])
        latest = listing.rows(visible.order_by("-created_at", "-id")[:SHOWN])
    vanished = listing.vanished(request.principal)
    gone = list(vanished[:SHOWN])
    counts["tampered"] += vanished.count()
    others = [
        *_unproved(counts),
        *(item for find in slots.fillers("attention", request) for item in find(request) or ()),
    ]
    context = {
        "counts": counts,
        "total": sum(counts.values()),
        "stats": [(key, LOOKS[key], counts[key]) for key in listing.VERDICTS],
        "tampered": tampered,
        "vanished": gone,
        "more_tampered": counts["tampered"] - len(tampered) - len(gone),
        "urgent": [item for item in others if item.tone == "bad"],
        "others": sorted((item for item in others if item.tone != "bad"), key=lambda item: item.tone != "warn"),
        "latest": latest,
        "days": _days(visible),
        "series": [(LOOKS[key].word, LOOKS[key].tone) for key in CHART_ORDER],
        "example": first_session(request),
    }
    return render(request, "overview/overview.html", context)


def _by_verdict() -> dict[str, Count]:
    return {key: Count("id", filter=condition) for key, (_, condition) in listing.VERDICTS.items()}


def _unproved(counts: dict[str, int]) -> Iterator[slots.Attention]:
    def subject(count: int) -> str:
        return f"{count:,} session{'' if count == 1 else 's'}"

    if counts["unverified"]:
        url, detail = (
            f"{reverse('sessions')}?verdict=unverified",
            "No sign of tampering, but something could not be proved.",
        )
        yield slots.Attention(
            f"{subject(counts['unverified'])} could not be verified", url, detail, "warn", "unverified"
        )
    if count := counts["unchecked"]:
        url, detail = (
            f"{reverse('sessions')}?verdict=unchecked",
            "A session is checked when it is sealed, or when you ask.",
        )
        message = f"{subject(count)} {'has' if count == 1 else 'have'} not been checked yet"
        yield slots.Attention(message, url, detail, "info", "unchecked")


def _days(visible: QuerySet[Session]) -> list[tuple[str, list[int]]]:
    """Sessions opened on each recent day, in the site's time zone, by their latest verdict."""
    today = timezone.localdate(clock.moment())
    days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
    number = Case(*(When(created_at__gte=listing.start_of(day), then=n) for n, day in reversed(list(enumerate(days)))))
    recent = visible.filter(created_at__gte=listing.start_of(days[0]))
    found: dict[int, Any] = {row["day"]: row for row in recent.values(day=number).annotate(**_by_verdict()).order_by()}
    return [
        (f"{day.day} {day:%b}", [found[n][key] if n in found else 0 for key in CHART_ORDER])
        for n, day in enumerate(days)
    ]


urlpatterns = [path("", overview, name="overview")]
