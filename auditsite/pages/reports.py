"""Making and downloading reports, checking one that came back, and the site's key fingerprints."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from auditsite import downloads, spreadsheets
from auditsite.accounts import roles
from auditsite.accounts.access import PageRequest, allow
from auditsite.display import listing
from auditsite.display.session import RecordPage, SessionPage
from auditsite.pages import slots
from auditsite.pages.paging import paginate
from ledger import clock
from ledger.errors import Invalid
from verifier import jobs
from verifier.models import Job
from verifier.models.reports import Report
from verifier.reports import fingerprints, recognising, storage
from verifier.tasks import reports

_NEWEST_FIRST = ("-issued_at", "-id")
_COLUMNS = ("id", "kind", "session", "issued_at", "requested_by_name", "verdict", "pdf_sha256", "erased_at")
_LOOKS = {
    "issued": ("neutral", "certificate", "Genuine"),
    "unrecorded": ("warn", "unverified", "Not on record"),
    "extended": ("bad", "tampered", "Changed"),
    "changed": ("bad", "tampered", "Changed"),
    "foreign": ("bad", "failed", "Not ours"),
    "unsigned": ("bad", "failed", "Not signed"),
}

slots.stylesheet("css/reports.css")
slots.link("Reports", "reports", icon="report", order=40)
slots.link("Check a report", "report-check", icon="certificate", menu="assurance", order=60)
slots.link("Site keys", "site-keys", icon="key", menu="assurance", order=70)


@slots.part("session.actions", order=20, roles=roles.REPORT)
def report_button(request: PageRequest, page: SessionPage) -> slots.Part:
    return slots.Part("reports/button.html", {"session_id": page.id})


@slots.part("session.side", order=20)
def session_reports(request: PageRequest, page: SessionPage) -> slots.Part | None:
    latest = list(storage.issued().filter(session=page.id).order_by(*_NEWEST_FIRST)[:4])
    context = {"reports": latest[:3], "more": len(latest) > 3, "session_id": page.id}
    return slots.Part("reports/session_card.html", context) if latest else None


@slots.part("record.actions", order=20)
def record_button(request: PageRequest, page: RecordPage) -> slots.Part | None:
    sequence = page.step.row.sequence
    context = {"session_id": page.session.id, "sequence": sequence}
    return slots.Part("reports/record_button.html", context) if sequence >= 0 else None


@allow(roles.REPORT)
@require_POST
def make_report(request: PageRequest, session_id: str) -> HttpResponse:
    project = request.principal.project_of(session_id)
    job = jobs.pending(session_id, reports.KIND)
    if not (job and job.status == "queued" and job.requested_by == request.principal.id):  # a double click
        job = reports.request(session_id, project, request.principal)
    return redirect("report", job.id)


@allow(roles.READ)
def report_list(request: PageRequest, session_id: str | None = None) -> HttpResponseBase:
    rows = downloads.listed(request.principal)
    if session_id:
        request.principal.project_of(session_id)
        rows = rows.filter(session=session_id)
    if spreadsheets.wanted(request):
        return spreadsheets.response("reports", _COLUMNS, map(_cells, rows.order_by(*_NEWEST_FIRST).iterator()))
    page = paginate(request, rows, _NEWEST_FIRST)
    titles = listing.titles(request.principal, [report.session for report in page])
    context = {"page": page, "rows": [(report, titles.get(report.session)) for report in page], "one": session_id}
    return render(request, "reports/list.html", {**context, "csv": spreadsheets.link(request)})


@allow(roles.READ)
def report(request: PageRequest, report_id: str) -> HttpResponse:
    found = downloads.find(request.principal, report_id)
    if request.htmx:
        waiting = isinstance(found, Job) and found.pending
        return render(request, "reports/progress.html", {"job": found}) if waiting else HttpResponseClientRefresh()
    context: dict[str, Any] = {
        "session_id": found.session,
        "title": listing.titles(request.principal, [found.session]).get(found.session),
    }
    if isinstance(found, Report):
        # The key is left out on purpose: pasted into the message that carries the bundle, it would prove nothing.
        context |= {"report": found, "command": f"counterfoil verify {downloads.file_name(found, 'zip')} --key KEY"}
    return render(request, "reports/report.html", {**context, "job": found if isinstance(found, Job) else None})


@allow(roles.READ)
def report_file(request: PageRequest, report_id: str, part: storage.Part) -> HttpResponseBase:
    return downloads.report_file(request.principal, report_id, part)


@allow(roles.READ)
def record_file(request: PageRequest, session_id: str, sequence: int) -> HttpResponse:
    return downloads.record_file(request.principal, session_id, sequence)


class CheckForm(forms.Form):
    file = forms.FileField(
        label="The report, as a PDF",
        help_text="The file is checked and not kept.",
        widget=forms.FileInput({"accept": "application/pdf,.pdf"}),
    )

    def clean_file(self) -> recognising.Recognition:
        upload = self.cleaned_data["file"]
        if upload.size > recognising.MAX_BYTES:
            raise forms.ValidationError(
                f"No report is larger than {recognising.MAX_BYTES >> 20} MiB, and this file is."
            )
        try:
            return recognising.recognise(upload.read())
        except Invalid as error:
            raise forms.ValidationError(str(error)) from None


@allow(roles.READ)
def check_report(request: PageRequest) -> HttpResponse:
    form = CheckForm(request.POST, request.FILES) if request.method == "POST" else CheckForm()
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        found = form.cleaned_data["file"]
        context |= dict(zip(("tone", "icon_name", "word"), _LOOKS[found.answer], strict=True))
        context |= {"found": found, "report": downloads.if_visible(request.principal, found.report), "at": clock.now()}
        context["file_name"] = str(request.FILES["file"])
    return render(request, "reports/check.html", context, status=400 if form.errors else 200)


@allow(roles.READ)
def site_keys(request: PageRequest) -> HttpResponse:
    address = settings.COUNTERFOIL_SITE_URL or request.build_absolute_uri("/").rstrip("/")
    context = {"keys": fingerprints.of_site(), "address": address, "at": clock.now(), "demo": settings.DEMO}
    return render(request, "reports/keys.html", context)


@allow(roles.READ)
def certificate(request: PageRequest) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="counterfoil-reports.crt"'}
    return HttpResponse(fingerprints.certificate_pem(), "application/x-pem-file", headers=headers)


def _cells(report: Report) -> list[object]:
    return [report.result[name] if name == "verdict" else getattr(report, name) for name in _COLUMNS]


urlpatterns = [
    path("reports/", report_list, name="reports"),
    path("reports/check/", check_report, name="report-check"),
    path("reports/<id:report_id>/", report, name="report"),
    path("reports/<id:report_id>/pdf/", report_file, {"part": "pdf"}, name="report-pdf"),
    path("reports/<id:report_id>/bundle/", report_file, {"part": "zip"}, name="report-bundle"),
    path("sessions/<id:session_id>/reports/", report_list, name="session-reports"),
    path("sessions/<id:session_id>/reports/new/", make_report, name="session-report"),
    path("sessions/<id:session_id>/records/<seq:sequence>/evidence/", record_file, name="record-evidence"),
    path("keys/", site_keys, name="site-keys"),
    path("keys/certificate/", certificate, name="site-certificate"),
]
