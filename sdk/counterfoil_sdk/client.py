"""The way in from Python."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from counterfoil_sdk.buffer import Buffer
from counterfoil_sdk.errors import CounterfoilError, Unavailable
from counterfoil_sdk.session import Session, members
from counterfoil_sdk.transport import Transport
from counterfoil_sdk.writer import run_sessions

_PLATFORMS = {
    "python_client": "Python client",
    "mcp_gateway": "MCP gateway",
    "command_line": "Command line",
    "langgraph": "LangGraph",
}


class Client:
    """A connection to one site, safe to share between threads.

    `url` and `token` default to COUNTERFOIL_URL and COUNTERFOIL_TOKEN. `timeout` bounds one request, and `retry_for`
    the seconds spent repeating it. After that a write raises `Unavailable`, unless `buffer` names a folder for it.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 30,
        retry_for: float = 10,
        buffer: str | os.PathLike[str] | None = None,
    ) -> None:
        self._transport = Transport(url, token, timeout, retry_for)
        self._buffer = None if buffer is None else Buffer(buffer, self._transport)
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def session(
        self,
        agent_id: str,
        *,
        run: str | None = None,
        external_id: str | None = None,
        subjects: Iterable[Any] | None = None,
        initiator: str | None = None,
        platform: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        capture: str = "python_client",
        seal: bool | None = None,
    ) -> Session:
        """A session of its own, or the session of `run`, which defaults to COUNTERFOIL_RUN ("" means none).

        Leaving its `with` block seals a session of its own, but not a run's, where others may still be writing.
        `seal` overrides that.
        """
        run = os.environ.get("COUNTERFOIL_RUN", "") if run is None else str(run)
        opening = {
            **({"run": run} if run else {"id": uuid.uuid4()}),
            "agent_id": agent_id,
            "external_id": external_id,
            "subjects": subjects,
            "initiator": initiator,
            "platform": platform or _PLATFORMS.get(capture),
            "metadata": {**(metadata or {}), "capture": capture},
        }
        return Session(self, self._transport, self._buffer, members(opening), not run if seal is None else seal)

    def run_sessions(self, run: str) -> list[dict[str, Any]]:
        """The sessions of a run, oldest first. It has several if it went on after a seal."""
        return run_sessions(self._transport, run)

    def verify(self, session_id: uuid.UUID | str, timeout: float = 60) -> dict[str, Any]:
        """Have the site verify a session, and wait for `{verdict, reason, limits, findings, ...}`."""
        give_up, pause = time.monotonic() + timeout, 0.05
        job = self.request("POST", f"sessions/{session_id}/verifications/", {})
        path = f"verifications/{job['id']}/"
        while (job := self.request("GET", path))["status"] != "done":
            if job["status"] == "failed":
                raise CounterfoilError(f"The verification reached no verdict: {job.get('error') or 'its job failed'}")
            if time.monotonic() > give_up:
                raise Unavailable(f"{path} is still {job['status']} after {timeout:g} seconds. Is a worker running?")
            time.sleep(pause)
            pause = min(pause * 1.5, 1)
        return job

    def flush(self) -> int:
        """Deliver the buffer now, and return how many writes the site took. Raises if any stay behind."""
        if self._buffer is None:
            return 0
        delivered = self._buffer.deliver(self._transport.retry_for)
        if refusals := self._buffer.refusals():
            position, reason = refusals[0]
            raise CounterfoilError(
                f"Delivered {delivered}; the site refused {len(refusals)}, which stay in {self._buffer.path}. "
                f"The first is at position {position}: {reason}"
            )
        return delivered

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """Call any route under /api/v1/ with a body of plain JSON values. It is retried, so give writes an `id`."""
        return self._transport.request(method, path, body)

    def items(self, path: str) -> Iterator[dict[str, Any]]:
        """Every result of a route that answers with a list, through all its pages."""
        return self._transport.items(path)

    def close(self) -> None:
        self._transport.close()
