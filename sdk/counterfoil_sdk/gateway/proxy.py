"""The gateway in front of a Streamable HTTP server: a thread for each of the agent's connections."""

import ipaddress
import socket
import socketserver
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from counterfoil_sdk import wire
from counterfoil_sdk.gateway import messages
from counterfoil_sdk.gateway.conversation import Conversation
from counterfoil_sdk.gateway.credentials import Credentials
from counterfoil_sdk.gateway.exchange import Exchange
from counterfoil_sdk.gateway.recorder import Recorder
from counterfoil_sdk.gateway.upstream import Upstream, readable

MAX_BODY_BYTES = 32 * 1024 * 1024


class HttpGateway(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128
    timeout = 0.1

    def __init__(
        self, address: tuple[str, int], upstream: str, recorder: Recorder, credentials: Credentials, wait: float
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, Handler)
        self.upstream = upstream
        self.exchanges: set[Exchange] = set()
        self.stops = 0
        self.host = str(self.server_address[0])
        self.url = f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.server_address[1]}/mcp"
        self._recorder = recorder
        self._credentials = Credentials(parse_qsl(urlsplit(upstream).query), credentials)
        self._wait = wait
        self._sessions: dict[str, Conversation] = {}
        self._users: dict[str, int] = {}
        self._lock = threading.Lock()

    def stop(self) -> None:
        """Safe in a signal handler. The first lets pending calls finish; the second does not wait."""
        self.stops += 1

    def run(self) -> int:
        while not self.stops:
            self.handle_request()
            self._notice_departures()
        self.socket.close()
        give_up = time.monotonic() + self._wait
        while self.stops < 2 and time.monotonic() < give_up and any(each.busy for each in self.exchanges.copy()):
            self._notice_departures()
            time.sleep(0.02)
        time.sleep(0.05)  # The last result is recorded; let it reach the agent.
        return 0

    def enter(self, session: str | None, named_values: list[tuple[str, str]]) -> Conversation:
        """In a session, an answer may come on another connection than its request. Without one, ids are per request."""
        with self._lock:
            conversation = self._sessions.get(session or "") or Conversation(self._recorder, self._credentials)
            conversation.credentials = Credentials(named_values, conversation.credentials)
            if session:
                self._sessions[session] = conversation
                self._users[session] = self._users.get(session, 0) + 1
            return conversation

    def leave(self, session: str | None, ended: bool) -> None:
        with self._lock:
            if session:
                self._users[session] -= 1
                if not self._users[session] and (ended or not self._sessions[session].awaiting()):
                    del self._sessions[session], self._users[session]

    def _notice_departures(self) -> None:
        for exchange in self.exchanges.copy():
            if exchange.agent.has_left():
                exchange.agent_left()


class Handler(BaseHTTPRequestHandler):
    """The agent's side. Writing to an agent that has left is no error: the result must still be recorded."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: HttpGateway
    answering = False

    def handle(self) -> None:
        self._upstream = Upstream(self.server.upstream)
        try:
            with suppress(ConnectionError):
                super().handle()
        finally:
            self._upstream.close()

    def relay(self) -> None:
        self.answering = False
        path, _, query = self.path.partition("?")
        try:
            self._admit(path)
            body = self._body()
        except _Rejected as rejected:
            self.close_connection = True
            self.answer_error(*rejected.args)
            return
        session = self.headers.get("Mcp-Session-Id")
        conversation = self.server.enter(session, [*self.headers.items(), *parse_qsl(query)])
        exchange = Exchange(self, self._upstream, conversation, body)
        self.server.exchanges.add(exchange)
        try:
            exchange.run(query)
        finally:
            self.server.exchanges.discard(exchange)
            self.server.leave(session, ended=self.command == "DELETE")

    do_POST = do_GET = do_DELETE = do_OPTIONS = relay

    def has_left(self) -> bool:
        try:
            return readable(self.connection) and not self.connection.recv(1, _PEEK)
        except BlockingIOError:
            return False
        except (OSError, ValueError):
            return True

    def answer(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self._start(status, [*headers, ("Content-Length", str(len(body)))])
        self._write(body)

    def answer_error(self, status: int, message: str, reply: bytes | None = None) -> None:
        self.answer(status, [("Content-Type", "application/json")], reply or wire.dumps(messages.error(None, message)))

    def start_stream(self, status: int, headers: list[tuple[str, str]]) -> None:
        self._start(status, [*headers, ("Transfer-Encoding", "chunked")])

    def stream(self, data: bytes) -> None:
        if data:
            self._write(b"%x\r\n%b\r\n" % (len(data), data))

    def end_stream(self) -> None:
        self._write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses may hold credentials, so requests are not logged."""

    def _start(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.answering = True
        self.send_response_only(status)
        for name, value in [*headers, *([("Connection", "close")] if self.close_connection else [])]:
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()

    def _write(self, data: bytes) -> None:
        with suppress(OSError):
            self.wfile.write(data)

    def _admit(self, path: str) -> None:
        if self.server.stops:
            raise _Rejected(503, "The gateway is stopping.")
        # Host is rewritten on the way, so the server cannot make this check against DNS rebinding itself.
        if _is_loopback(self.server.host) and not _is_loopback(_host_name(self.headers.get("Host", ""))):
            raise _Rejected(403, "This gateway answers only under a loopback name, such as 127.0.0.1.")
        if path.rstrip("/") not in ("", "/mcp", urlsplit(self.server.upstream).path.rstrip("/")):
            raise _Rejected(404, f"The gateway's address is {self.server.url}.")
        if self.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise _Rejected(415, "The gateway cannot record a compressed request. Send it plain.")

    def _body(self) -> bytes:
        try:
            if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
                return self._read(int(self.headers.get("Content-Length", 0)), 0)
            body = bytearray()
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                body += self._read(size, len(body))
                self.rfile.readline(2)
            while self.rfile.readline(1024).strip():
                pass
            return bytes(body)
        except ValueError:
            raise _Rejected(400, "The request's body is cut short, or its length is unreadable.") from None

    def _read(self, size: int, so_far: int) -> bytes:
        if so_far + size > MAX_BODY_BYTES:
            raise _Rejected(413, "The request is too large to record, so it was not sent to the server.")
        if size < 0 or len(data := self.rfile.read(size)) < size:
            raise ValueError(size)
        return data


class _Rejected(Exception):
    """A status and a message."""


_PEEK = socket.MSG_PEEK | getattr(socket, "MSG_DONTWAIT", 0)


def _host_name(header: str) -> str:
    return header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
