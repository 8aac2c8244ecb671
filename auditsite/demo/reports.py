"""One report that is already there, so that a visitor can open a PDF and try the page that checks it."""

from django.urls import reverse

from auditsite.demo.stage import Demo
from ledger import clock
from verifier.models import Job, Standing
from verifier.tasks import reports


def tamper(demo: Demo) -> None:
    standing = Standing.objects.filter(verdict="verified").order_by("opened_at").first()
    if standing is None:
        return
    auditor, now = demo.users["auditor"], clock.now()
    job = Job.objects.create(
        kind=reports.KIND,
        status="done",
        project=standing.project,
        session=standing.session_id,
        requested_by=auditor.id,
        requested_by_name=auditor.username,
        created_at=now,
        lease_until=now,
        finished_at=now,
    )
    reports.run(job, lambda done, total: None)
    demo.suggest("Download a signed report, then upload it to “Check a report”.", reverse("report", args=[job.id]))
