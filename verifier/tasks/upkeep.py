"""Duties that keep the ledger and the job queue moving."""

from ledger import progress, sitelog
from verifier import jobs, schedule


@schedule.every(schedule.TICK_SECONDS)
def sweep_jobs() -> None:
    jobs.sweep()


@schedule.every(30)
def log_progress() -> None:
    progress.log_progress()
    sitelog.publish_head()
