"""Requests per token in fixed windows, counted in Redis, or else in a file that the processes share."""

import fcntl
import logging
import math
import os
import struct

from django.conf import settings

from auditsite.operations import redis_client
from ledger import clock

_COUNTER = struct.Struct("qq")
_PAUSE_SECONDS = 10

logger = logging.getLogger(__name__)
_paused_until = 0.0


def wait_for(token_id: str) -> int:
    """Count a request. Returns 0, or the seconds until this token may send another."""
    global _paused_until
    allowed, seconds = settings.COUNTERFOIL_RATE_LIMIT
    now = clock.moment().timestamp()
    if now < _paused_until:
        return 0
    window = int(now // seconds)
    try:
        count = _count_in_redis(token_id, window, seconds) if settings.REDIS_URL else _count_in_file(token_id, window)
    except OSError as error:
        # Losing evidence is worse than letting a burst through, and so is a timeout on every request.
        _paused_until = now + _PAUSE_SECONDS
        logger.warning("Rate limits are off for %d seconds: %s", _PAUSE_SECONDS, error)
        return 0
    return 0 if count <= allowed else math.ceil((window + 1) * seconds - now)


def _count_in_redis(token_id: str, window: int, seconds: int) -> int:
    key = f"counterfoil:rate:{token_id}:{window}"
    with redis_client.connected() as redis:
        return int(redis.pipeline().incr(key).expire(key, 2 * seconds).execute()[0])


def _count_in_file(token_id: str, window: int) -> int:
    folder = settings.COUNTERFOIL_HOME / "rates"
    folder.mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder / token_id, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        counted, count = _COUNTER.unpack(os.read(descriptor, _COUNTER.size).ljust(_COUNTER.size, b"\0"))
        count = count + 1 if counted == window else 1
        os.pwrite(descriptor, _COUNTER.pack(window, count), 0)
        return int(count)
    finally:
        os.close(descriptor)
