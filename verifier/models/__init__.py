from ledger.discovery import modules_in
from verifier.models.jobs import Job, Schedule
from verifier.models.verdicts import Standing, Verification

modules_in(__name__)

__all__ = ["Job", "Schedule", "Standing", "Verification"]
