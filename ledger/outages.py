"""Telling an outage, which passes by itself or with an operator's help, from a fault in our code."""

import errno

from django.db import InterfaceError, OperationalError

from ledger.errors import Unavailable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFull(Unavailable):
    def __init__(self) -> None:
        super().__init__("disk_full", "The site's disk is full. Try again when its operator has made room.")


def behind(error: BaseException | None) -> Unavailable | None:
    """The refusal to give for an error of the database or the disk, or None if it is no outage."""
    if isinstance(error, OperationalError | InterfaceError):
        return Unavailable("database_unavailable", "The database is busy, full or away. Send the same request again.")
    # `tempfile` tries a write in each folder that it knows, and hides why they failed.
    if isinstance(error, OSError) and (error.errno in _NO_ROOM or "No usable temporary directory" in str(error)):
        return DiskFull()
    return None
