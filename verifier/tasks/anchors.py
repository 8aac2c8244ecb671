"""Anchoring on a schedule, in the bulk queue: recording never waits for the outside world."""

from typing import Any

from ledger import rotation
from ledger.errors import Unavailable
from verifier import jobs, schedule
from verifier.alerts import watch
from verifier.anchors import configured, publishing
from verifier.anchors.kinds.base import AnchorError
from verifier.models import Job

KIND = "anchor"


@schedule.every(15)
def anchor_when_due() -> None:
    anchors = configured.usable()
    if anchors and publishing.dropped(anchors):
        watch.look()  # a redirection is alerted before the new place replaces the old in our notes
    for health in publishing.health(anchors):
        if health.due and pending(health.anchor.name) is None:
            jobs.enqueue(KIND, params={"anchor": health.anchor.name}, bulk=True)


@schedule.every(300)
def log_key_changes() -> None:
    rotation.log_changes()


def request_test(name: str, by: Any) -> Job:
    return pending(name) or jobs.enqueue(KIND, by=by, params={"anchor": name, "test": True})


def pending(name: str) -> Job | None:
    waiting = Job.objects.filter(kind=KIND, status__in=["queued", "running"])
    return next((job for job in waiting if isinstance(job.params, dict) and job.params.get("anchor") == name), None)


@jobs.handler(KIND)
def run(job: Job, progress: jobs.Progress) -> None:
    if anchor := configured.usable().get(job.params["anchor"]):
        try:
            publishing.attempt(anchor, always=bool(job.params.get("test")))
        except AnchorError as error:
            raise Unavailable("anchor_unreachable", str(error)) from None
