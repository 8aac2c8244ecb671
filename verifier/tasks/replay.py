"""Verify replay: the replay check alone, as a job. It never changes the session's verdict, which only Verify gives."""

from itertools import islice
from typing import Any

from ledger import clock, database, keys, reading
from ledger.errors import NotFound
from ledger.models import LogEntry, Session
from verifier import jobs, verdicts
from verifier.checks.results import Finding, Outcome
from verifier.models import Job
from verifier.replays import stored
from verifier.replays.judging import Judge
from verifier.tasks import verify

KIND = "replay"


def request(session: Session, by: Any) -> Job:
    return jobs.enqueue(KIND, by=by, project=session.project_id, session=session.id)


@jobs.handler(KIND)
def run(job: Job, progress: jobs.Progress) -> dict[str, Any]:
    session_id = str(job.session)
    erasures = LogEntry.objects.filter(session=session_id, kind="erasure")
    while True:
        started_at, erased = clock.now(), erasures.count()
        with database.snapshot():
            outcome = _examine(session_id, progress)
        if erasures.count() == erased:  # else blobs went that our snapshot still named
            break
    answer = {**outcome.as_json(), "verified_at": started_at}
    if outcome.verdict == "verified":
        answer["summary"] = "Every replayed run matches."
    # A green badge must not outlive bad news.
    latest = verdicts.latest(session_id)
    if outcome.verdict != "verified" and not (latest and latest.result["verdict"] in ("tampered", outcome.verdict)):
        verify.request(session_id, job.project, None, "replay")
    return {"answer": answer, "mac": keys.mac("replay", job.id, session_id, answer)}


def answer_of(job: Job) -> dict[str, Any] | None:
    """The job's result, if it has one and this site wrote it."""
    match job.result:
        case {"answer": dict(answer), "mac": str(mac)}:
            try:
                return answer if keys.mac_matches(mac, "replay", job.id, job.session, answer) else None
            except ValueError:
                return None
    return None


def latest_job(session_id: str) -> Job | None:
    return Job.objects.filter(session=session_id, kind=KIND).order_by("-created_at").first()


def latest_answer(session_id: str) -> dict[str, Any]:
    """The newer of the session's last Verify and last Verify replay, or {} if there was neither."""
    job = Job.objects.filter(session=session_id, kind=KIND, status="done").order_by("-created_at").first()
    verification = verdicts.latest(session_id)
    alone = answer_of(job) if job else None
    if verification and not (alone and alone["verified_at"] > verification.at):
        return {**verification.result, "verified_at": verification.at}
    return alone or {}


def _examine(session_id: str, progress: jobs.Progress) -> Outcome:
    session = Session.objects.filter(id=session_id).first()
    if session is None:
        raise NotFound("not_found", "There is no such session.")
    parts = map(stored.Part.parse, stored.records(session_id).values_list("body", flat=True).iterator(100))
    done, total = 0, sum(part.count("evidence") for part in parts if part)

    def advance(steps: int) -> None:
        nonlocal done
        done += steps
        progress(done, total)

    outcome = Outcome(details={"replay": None, "replays": []})
    judge = Judge(outcome, session_id, session.project_id, advance)
    rows = (record.row() for record in stored.records(session_id).iterator(100))
    while batch := list(islice(rows, 100)):
        for shown in reading.records(session, batch):
            if shown.state == "changed":
                sequence = shown.row.sequence
                outcome.fail(Finding("record_changed", f"Record {sequence}, part of a run, was changed.", sequence))
            elif shown.state == "unproved":
                outcome.unproved("record_unproved", "A run cannot be tied to the site log. Verify the whole session.")
            judge.record(shown.row, shown.state)
    judge.finish()
    return outcome
