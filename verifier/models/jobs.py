from django.db import models

from ledger.fields import JSONText, Text, new_id


class Job(models.Model):
    """Work for a Celery worker. This row is the truth; the broker carries only its id."""

    id = Text(primary_key=True, default=new_id)
    kind = Text()
    bulk = models.BooleanField(default=False)
    status = Text(default="queued")  # queued, running, done or failed
    project = Text(null=True)
    session = Text(null=True)
    requested_by = Text(null=True)
    requested_by_name = Text(default="")
    params = JSONText(default=dict)
    result = JSONText(null=True)
    error = JSONText(null=True)  # {code, detail, field}
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    attempts = models.IntegerField(default=0)
    lease_until = Text()
    created_at = Text()
    finished_at = Text(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["status", "lease_until"], name="job_by_lease"),
            models.Index(fields=["session", "kind", "created_at"], name="job_by_session"),
            models.Index(fields=["kind", "created_at"], name="job_by_kind"),
        ]

    @property
    def pending(self) -> bool:
        return self.status in ("queued", "running")


class Schedule(models.Model):
    """When each periodic duty last started. Schedulers claim a turn here, so a second scheduler does no harm."""

    name = Text(primary_key=True)
    started_at = Text()
