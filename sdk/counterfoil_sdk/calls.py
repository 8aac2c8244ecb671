"""A call and its result as two records, which share `metadata.call.id` and which pages show as one step."""

import time
import uuid
from typing import Any

from counterfoil_sdk.clock import now


class Call:
    def __init__(self, name: str, capture: str, action_type: str = "tool_call", **about: Any) -> None:
        self.id = str(uuid.uuid4())
        self.name = name
        self._capture = capture
        self._action_type = action_type
        self._about = {key: value for key, value in about.items() if value is not None}
        self.start()

    def start(self) -> None:
        """Called once the request is stored, so that the duration is the tool's and not ours."""
        self._started = time.monotonic()

    def request(self, arguments: Any, **metadata: Any) -> dict[str, Any]:
        record = self._record("request")
        record["metadata"] |= metadata
        return {**record, "id": self.id, "timestamp": now(), "input": arguments}

    def result(self, status: str, output: Any) -> dict[str, Any]:
        duration = round((time.monotonic() - self._started) * 1000, 1)
        return {**self._record("result", status=status, duration_ms=duration), "output": output}

    def cancelled(self, reason: Any) -> dict[str, Any]:
        return {**self._record("cancelled"), "output": reason}

    def _record(self, phase: str, **facts: Any) -> dict[str, Any]:
        call = {"id": self.id, "phase": phase, "name": self.name, **self._about, **facts}
        return {"action_type": self._action_type, "metadata": {"capture": self._capture, "call": call}}
