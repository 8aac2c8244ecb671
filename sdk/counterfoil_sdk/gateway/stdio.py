"""The gateway around a server that speaks on its standard input and output, a message a line."""

import logging
import math
import os
import subprocess
import threading
import time
from contextlib import suppress
from typing import IO, Any

from counterfoil_sdk import wire
from counterfoil_sdk.gateway import messages
from counterfoil_sdk.gateway.conversation import Blocked, Conversation

SECONDS_TO_EXIT = 5

logger = logging.getLogger("counterfoil_sdk")


class _Pipe:
    """Writes whole lines from any thread. When the reader has gone, the other direction still has work to finish."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()

    def send(self, data: bytes) -> None:
        with self._lock, suppress(OSError, ValueError):
            self._file.write(data)
            self._file.flush()

    def close(self) -> None:
        with self._lock, suppress(OSError):
            self._file.close()


class StdioGateway:
    def __init__(self, command: list[str], conversation: Conversation, wait: float) -> None:
        # The token lets its holder read and write evidence, which the server under watch has no business doing.
        environment = {name: value for name, value in os.environ.items() if name != "COUNTERFOIL_TOKEN"}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        assert self._process.stdin
        self._conversation = conversation
        self._wait = wait
        self._server = _Pipe(self._process.stdin)
        self._agent = _Pipe(os.fdopen(1, "wb", closefd=False))
        self._questions: set[Any] = set()
        self._input_ended = threading.Event()
        self._output_ended = threading.Event()
        self._stopping = False
        self._quiet_since = time.monotonic()

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True

    def run(self) -> int:
        """Relay until either side is done, and return the exit status."""
        for relay in (self._relay_input, self._relay_output):
            threading.Thread(target=relay, daemon=True).start()
        while not self._input_ended.wait(0.1) and self._serving():
            pass
        give_up = time.monotonic() + self._wait
        # Many servers drop their work when their input closes, so it stays open until they have answered.
        while self._serving() and self._conversation.awaiting() and time.monotonic() < give_up:
            self._decline_questions()
            self._output_ended.wait(0.02)
        status = self._end_server()
        self._quiet_since = max(self._quiet_since, time.monotonic())
        # Results may still be in the pipe. But a process that the server left behind can hold it open for ever.
        while not self._output_ended.wait(0.1) and time.monotonic() < self._quiet_since + SECONDS_TO_EXIT:
            if time.monotonic() > give_up + 2 * SECONDS_TO_EXIT:
                break
        for request in self._conversation.awaiting():
            if request.call:
                logger.warning("The call to %s ended with no result.", request.call.name)
        return status

    def _serving(self) -> bool:
        return not self._stopping and not self._output_ended.is_set() and self._process.poll() is None

    def _relay_input(self) -> None:
        try:
            # Not sys.stdin: Python cannot exit while a thread is blocked inside it.
            for line in os.fdopen(0, "rb", closefd=False):
                frame = messages.read(line, as_line=True)
                try:
                    self._conversation.from_agent(frame)
                except Blocked as blocked:
                    self._agent.send((blocked.reply or wire.dumps(messages.error(None, str(blocked)))) + b"\n")
                    continue
                self._questions.difference_update(frame.ids(requests=False))
                self._server.send(line)
                if not line.endswith(b"\n"):
                    self._server.close()  # Only the end of its input tells the server that this last line is whole.
        finally:
            self._input_ended.set()

    def _relay_output(self) -> None:
        try:
            for line in self._process.stdout or ():
                self._quiet_since = math.inf
                frame = messages.read(line, as_line=True)
                try:
                    self._conversation.from_server(frame)
                    self._questions.update(frame.ids(requests=True))
                    self._agent.send(line)
                except Blocked as blocked:
                    self._agent.send(blocked.reply + b"\n" if blocked.reply else b"")
                self._quiet_since = time.monotonic()
        finally:
            self._output_ended.set()

    def _decline_questions(self) -> None:
        """A call that waits on an answer from an agent that has left would never finish."""
        while self._questions:
            self._server.send(wire.dumps(messages.error(self._questions.pop(), "The client has gone.")) + b"\n")

    def _end_server(self) -> int:
        """Close its input, then ask it to stop, then kill it. Only a status of its own choosing is passed on."""
        threading.Thread(target=self._server.close, daemon=True).start()  # It may be stuck on a full pipe.
        give_up = time.monotonic() + SECONDS_TO_EXIT
        while not self._stopping and self._process.poll() is None and time.monotonic() < give_up:
            time.sleep(0.01)
        if (status := self._process.poll()) is not None:
            return status if status >= 0 else 0 if self._stopping else 128 - status
        self._process.terminate()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        return 0
