"""Hints for the overview and its lists. They hold nothing personal, and each is rebuilt from the evidence."""

from django.db import models

from ledger.fields import Integer, Text


class NewFinding(models.Model):
    """A session with findings that no exception covers. It stays when the session is put right."""

    session = Text(primary_key=True)
    project = Text(null=True)
    opened_at = Text()  # the session's
    verification = Text()
    first = Integer(default=0)  # where the first new one stands among that check's findings
    found_at = Text()

    class Meta:
        indexes = [models.Index(fields=["found_at", "session"], name="new_finding_by_time")]


class ExceptionIndex(models.Model):
    """Where to find an exception. What is shown of it comes from the session's log entries."""

    id = Text(primary_key=True)
    session = Text()
    project = Text(null=True)
    opened_at = Text()  # the session's
    raised_at = Text()
    status = Text()
    owner = Text()

    class Meta:
        indexes = [models.Index(fields=["status", "raised_at", "id"], name="exception_by_status")]


class Tally(models.Model):
    """Sessions by day of opening and latest verdict. Writers only add rows of 1 and -1, so none waits for another."""

    id = models.BigAutoField(primary_key=True)
    project = Text(null=True)
    day = Text()  # in the site's time zone; empty for any day too long ago to be charted
    state = Text()
    count = Integer()


class AgentHabit(models.Model):
    """An agent that records regularly, and when to start missing it."""

    id = models.BigAutoField(primary_key=True)
    project = Text()
    agent_id = Text()
    active_days = Integer()
    longest_gap_days = Integer()
    last_at = Text()
    due_at = Text()
