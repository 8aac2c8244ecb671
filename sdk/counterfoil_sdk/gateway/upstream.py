"""One connection to the Streamable HTTP server behind the gateway."""

import http.client
import selectors
import socket
import ssl
import time
from contextlib import suppress
from functools import cache
from urllib.parse import urljoin, urlsplit

SECONDS_TO_CONNECT = 10
SECONDS_IDLE = 1
"""A call is never sent twice, so a connection is dropped before the server is likely to drop it."""

_tls = cache(ssl.create_default_context)


class Upstream:
    """http.client, because another thread must be able to hang up while this one waits for an answer."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._connection: http.client.HTTPConnection | None = None
        self._socket: socket.socket | None = None
        self._idle_since = 0.0

    def send(self, method: str, query: str, headers: list[tuple[str, str]], body: bytes) -> http.client.HTTPResponse:
        """Redirects within the server, such as /mcp to /mcp/, are followed here."""
        url = f"{self._url}{'&' if '?' in self._url else '?'}{query}" if query else self._url
        for _ in range(4):
            response = self._send(method, url, headers, body)
            target = urljoin(url, response.getheader("Location", ""))
            if response.status not in (307, 308) or urlsplit(target)[:2] != urlsplit(url)[:2]:
                break
            self.close()
            url = target
        return response

    def release(self) -> None:
        """The answer was read to its end, so the connection can be used again."""
        self._idle_since = time.monotonic()

    def hang_up(self) -> None:
        if connected := self._socket:
            with suppress(OSError):
                socket.socket.shutdown(connected, socket.SHUT_RDWR)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._socket = None

    def _send(self, method: str, url: str, headers: list[tuple[str, str]], body: bytes) -> http.client.HTTPResponse:
        parts = urlsplit(url)
        connection = self._connect()
        connection.putrequest(method, (parts.path or "/") + (f"?{parts.query}" if parts.query else ""))
        for name, value in headers:
            connection.putheader(name, value)
        if body or method == "POST":
            connection.putheader("Content-Length", str(len(body)))
        connection.endheaders(body)
        return connection.getresponse()

    def _connect(self) -> http.client.HTTPConnection:
        fresh, self._idle_since = time.monotonic() - self._idle_since < SECONDS_IDLE, 0
        if fresh and self._connection and self._connection.sock and not readable(self._connection.sock):
            return self._connection
        self.close()
        parts = urlsplit(self._url)
        if parts.scheme == "https":
            self._connection = http.client.HTTPSConnection(parts.netloc, timeout=SECONDS_TO_CONNECT, context=_tls())
        else:
            self._connection = http.client.HTTPConnection(parts.netloc, timeout=SECONDS_TO_CONNECT)
        self._connection.connect()
        self._socket = self._connection.sock
        self._connection.sock.settimeout(None)  # How long a tool may take is the agent's decision.
        return self._connection


def readable(connection: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(0))
