"""HTTP to the site: settings, kept-alive connections, retries, and errors that say what went wrong."""

import os
import random
import time
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from counterfoil_sdk import wire
from counterfoil_sdk.errors import NotConfigured, Refused, Unavailable

MAX_REQUEST_BYTES = 33 * 1024 * 1024
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}


class Transport:
    def __init__(self, url: str | None, token: str | None, timeout: float, retry_for: float) -> None:
        self.url = _site_url(url or os.environ.get("COUNTERFOIL_URL", ""))
        self.timeout = timeout
        self.retry_for = retry_for
        self._headers = {
            "Authorization": f"Bearer {_token(token or os.environ.get('COUNTERFOIL_TOKEN', ''))}",
            "Content-Type": "application/json",
            "Accept": "application/json",
            "User-Agent": "counterfoil-sdk",
        }
        self._pool = _connections(self.url)
        self._pid = os.getpid()

    def deadline(self) -> float:
        return time.monotonic() + self.retry_for

    def request(self, method: str, path: str, body: Any = None, deadline: float | None = None) -> Any:
        """Send at least once, and the same bytes again until `deadline`. `path` is relative to /api/v1/."""
        data = None if body is None else wire.dumps(body)
        if data and len(data) > MAX_REQUEST_BYTES:
            # The site would hang up in mid-upload, which looks like an outage.
            raise Refused(f"A request may hold 32 MiB; this one has {len(data):,} bytes.", 413, "too_large")
        deadline = self.deadline() if deadline is None else deadline
        pause = 0.05
        while True:
            try:
                return self._send(method, path, data)
            except _Transient as failure:
                remaining = deadline - time.monotonic()
                if remaining <= 0 or failure.retry_after > remaining:
                    raise Unavailable(f"Counterfoil at {self.url} is unavailable: {failure}") from None
                time.sleep(min(remaining, max(failure.retry_after, pause * random.uniform(0.5, 1))))
                pause = min(pause * 2, 2)

    def items(self, path: str, deadline: float | None = None) -> Iterator[dict[str, Any]]:
        """Every result of a list, a page at a time."""
        while True:
            page = self.request("GET", path, deadline=deadline)
            yield from page["results"]
            if not page["next"]:
                return
            # Behind a proxy the site may not know its own address, and the token must go nowhere else.
            path = f"{path.partition('?')[0]}?{urlsplit(page['next']).query}"

    def close(self) -> None:
        self._pool.clear()

    def _send(self, method: str, path: str, data: bytes | None) -> Any:
        if self._pid != os.getpid():  # A forked child must not talk over its parent's sockets.
            self._pool, self._pid = _connections(self.url), os.getpid()
        url = f"{self.url}/api/v1/{path.lstrip('/')}"
        try:
            response = self._pool.urlopen(
                method, url, body=data, headers=self._headers, timeout=self.timeout, retries=False, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise _Transient(_cause(error)) from None
        if response.status >= 300:
            raise _failure(response)
        try:
            return wire.loads(response.data) if response.status != 204 else None
        except ValueError:
            raise Unavailable(f"{self.url} did not answer in JSON. Is that the address of Counterfoil?") from None


class _Transient(Exception):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def _failure(response: urllib3.BaseHTTPResponse) -> Exception:
    try:
        problem = dict(wire.loads(response.data))
    except (ValueError, TypeError):
        problem = {}
    status, field = response.status, problem.get("field")
    detail = problem.get("detail") or problem.get("title") or f"HTTP {status}. Check COUNTERFOIL_URL."
    if status in _WORTH_RETRYING:
        wait = response.headers.get("Retry-After", "")
        return _Transient(problem.get("detail") or f"HTTP {status}.", int(wait) if wait.isdecimal() else 0)
    if status < 400:
        detail = f"It redirects to {response.headers.get('Location')}. Set COUNTERFOIL_URL to the final address."
    elif status == 401:
        detail = f"{detail} Check COUNTERFOIL_TOKEN."
    where = f" ({field})" if field else ""
    return Refused(f"Counterfoil refused the request{where}: {detail}", status, problem.get("code", ""), field)


def _cause(error: BaseException) -> str:
    while (inner := error.__cause__ or error.__context__) is not None and not isinstance(error, OSError):
        error = inner
    return f"{getattr(error, 'strerror', None) or error}."


def _site_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or parts.query or parts.fragment:
        raise NotConfigured("Set COUNTERFOIL_URL to the site's plain address, such as http://127.0.0.1:8000.")
    return url


def _token(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise NotConfigured(
            "Set COUNTERFOIL_TOKEN to an API token, from the Connect page or `counterfoil token NAME --role agent`."
        )
    return token


def _connections(url: str) -> urllib3.PoolManager:
    parts = urlsplit(url)
    proxy = urllib.request.getproxies().get(parts.scheme)
    if not proxy or parts.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(parts.netloc):
        return urllib3.PoolManager(maxsize=16)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=16)
