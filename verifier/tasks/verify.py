"""Verify as a job."""

from typing import Any

from verifier import jobs, verdicts, verification
from verifier.models import Job

KIND = "verify"


def request(session_id: str, project_id: str | None, by: Any, trigger: str = "request", bulk: bool = False) -> Job:
    """Queue a verification. Those that nobody is waiting for belong in the bulk queue."""
    return jobs.enqueue(KIND, by=by, project=project_id, session=session_id, params={"trigger": trigger}, bulk=bulk)


@jobs.handler(KIND)
def run(job: Job, progress: jobs.Progress) -> None:
    subject = verification.verify(str(job.session), progress=progress)
    verdicts.record(subject, job.params["trigger"], job, id=job.id)
