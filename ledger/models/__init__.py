from ledger.discovery import modules_in
from ledger.models.evidence import Log, LogEntry, Project, Record, Session, Subtree

modules_in(__name__)

__all__ = ["Log", "LogEntry", "Project", "Record", "Session", "Subtree"]
