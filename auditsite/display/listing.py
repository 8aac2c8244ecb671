"""Sessions in lists: the filters, and each row's verdict in a fixed number of queries."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from auditsite.accounts.principals import Principal
from auditsite.display.session import SessionPage
from auditsite.templatetags.text import plain
from ledger import database
from ledger.format import times
from ledger.models import Session
from ledger.search.finding import Search
from ledger.search.words import MAX_QUERY
from verifier.models import Job, Standing, Verification
from verifier.tasks import verify

MAX_AGENTS = 200

VERDICTS = {
    "tampered": ("Tampered", Q(standing__verdict="tampered")),
    "unverified": ("Unverified", Q(standing__verdict="unverified") & ~Q(standing__reason="open")),
    "intact": ("Intact so far", Q(standing__verdict="unverified", standing__reason="open")),
    "unchecked": ("Not checked", Q(standing=None)),
    "verified": ("Verified", Q(standing__verdict="verified")),
}


class Filters(forms.Form):
    verdict = forms.ChoiceField(required=False, choices=[("", "All"), *((key, v[0]) for key, v in VERDICTS.items())])
    q = forms.CharField(label="Words or an ID", required=False, max_length=MAX_QUERY, widget=forms.SearchInput)
    subject = forms.CharField(label="Subject (exact)", required=False, max_length=MAX_QUERY, widget=forms.SearchInput)
    agent = forms.CharField(required=False, strip=False, widget=forms.Select)
    project = forms.CharField(required=False, widget=forms.Select)
    since = forms.DateField(label="Opened from", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="Opened until", required=False, widget=forms.DateInput({"type": "date"}))

    def __init__(self, query: Any, principal: Principal, only: str | None = None) -> None:
        super().__init__(query)
        self.visible = principal.sessions().filter(id=only) if only else principal.sessions()
        self.is_valid()
        self.search = Search(self.cleaned_data.get("q"), self.cleaned_data.get("subject"))
        agents = set(self.visible.order_by("agent_id").values_list("agent_id", flat=True).distinct()[:MAX_AGENTS])
        agents |= {self.cleaned_data["agent"]} if self.cleaned_data.get("agent") else set()
        projects = list(principal.projects().values_list("id", "name")[:MAX_AGENTS])
        self.several_projects = len(projects) > 1
        self.chosen_verdict = self.cleaned_data.get("verdict", "")
        self.fields["agent"].widget.choices = [("", "Any agent"), *((plain(name),) * 2 for name in sorted(agents))]
        self.fields["project"].widget.choices = [
            ("", "Any project"),
            *((plain(id), plain(name)) for id, name in projects),
        ]

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This is before the first date.")
        for name, day in (("since", since), ("until", until)):
            if day and not 1970 <= day.year <= 9000:
                self.add_error(name, "Enter a year from 1970 to 9000.")

    def sessions(self) -> QuerySet[Session]:
        """Call it outside a snapshot: a search first indexes what is new."""
        return self.search.narrow(self.filtered())

    def filtered(self) -> QuerySet[Session]:
        """A filter that cannot be read matches nothing: ignoring it would pass off a wider list as the answer."""
        if self.errors:
            return self.visible.none()
        chosen, conditions = self.cleaned_data, Q()
        if chosen["verdict"]:
            conditions &= VERDICTS[chosen["verdict"]][1]
        if chosen["agent"]:
            conditions &= Q(agent_id=chosen["agent"])
        if chosen["project"]:
            conditions &= Q(project_id=chosen["project"])
        if chosen["since"]:
            conditions &= Q(created_at__gte=start_of(chosen["since"]))
        if chosen["until"]:
            conditions &= Q(created_at__lt=start_of(chosen["until"] + timedelta(days=1)))
        return self.visible.filter(conditions)


def start_of(day: date) -> str:
    return times.to_text(datetime.combine(day, time(), timezone.get_current_timezone()))


def rows(found: Iterable[Session]) -> list[SessionPage]:
    """In one snapshot, or a session that was sealed and verified meanwhile would seem to differ from its verdict."""
    with database.snapshot():
        listed = list(found)
        ids = [session.id for session in listed]
        jobs = latest_jobs(ids)
        standings = Standing.objects.filter(session_id__in=ids).select_related("verification")
        latest = {standing.session_id: standing.verification for standing in standings}
        return [
            SessionPage(session, _own(latest.get(session.id), session), jobs.get(session.id), listed=True)
            for session in listed
        ]


def latest_jobs(session_ids: list[str]) -> dict[str, Job]:
    """Each session's last request to verify, if it is still under way or failed with no result since."""
    jobs = Job.objects.filter(kind=verify.KIND)
    later = jobs.filter(session=OuterRef("session"), created_at__gt=OuterRef("created_at"))
    answered = Verification.objects.filter(session=OuterRef("session"), at__gt=OuterRef("created_at"))
    waiting = Q(status__in=["queued", "running"]) | Q(status="failed") & ~Exists(answered)
    return {str(job.session): job for job in jobs.filter(waiting, ~Exists(later), session__in=session_ids)}


def vanished(principal: Principal) -> QuerySet[Standing]:
    """Sessions that a check found deleted."""
    gone = Standing.objects.filter(~Exists(Session.objects.filter(id=OuterRef("session_id"))), verdict="tampered")
    return principal.restrict(gone, "project", "opened_at").order_by("-at")


def _own(verification: Verification | None, session: Session) -> Verification | None:
    """Whoever can write the database could point a session at another's green result."""
    return verification if verification and verification.session == session.id else None
