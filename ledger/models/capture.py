"""Where another system's traces and threads were recorded. These are hints, and name things only by UUIDv5."""

from django.db import models

from ledger.fields import Text


class TracePart(models.Model):
    """A session that holds spans of an OpenTelemetry trace."""

    trace = Text()
    session = Text(db_index=True)
    conversation = Text(null=True)
    opened = models.BooleanField()  # these spans opened the session

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "session"], name="trace_part_once")]


class ThreadPart(models.Model):
    """A session that holds checkpoints of an agent's thread."""

    thread = Text()
    session = Text()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "session"], name="thread_part_once")]
