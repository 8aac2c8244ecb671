"""An API client that does as the manual says: when there is no answer, or a 503, it sends the same request again."""

import threading
from random import Random
from typing import Any

import requests

from faults.journal import Journal

HANG_SECONDS = 90


class Abandoned(Exception):
    """The request was not acknowledged, and will not be sent again."""


class Client:
    def __init__(self, urls: list[str], token: str, journal: Journal, give_up: threading.Event) -> None:
        self._urls, self._journal, self._give_up = urls, journal, give_up
        self._dice = Random(0)
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.headers["Authorization"] = f"Bearer {token}"

    def get(self, path: str) -> requests.Response:
        """Any answer below 500. `path` is under /api/v1/, unless it starts with a slash or is a URL."""
        return self._send("GET", path, None, retry=True)

    def post(self, path: str, body: Any = None, retry: bool = True) -> Any:
        answer = self._send("POST", path, body, retry)
        if not answer.ok:
            self._surprise("POST", path, answer)
            raise Abandoned
        return answer.json()

    def _send(self, method: str, path: str, body: Any, retry: bool) -> requests.Response:
        route = path if path.startswith(("/", "http")) else f"/api/v1/{path}"
        while True:
            url = route if route.startswith("http") else self._dice.choice(self._urls) + route
            try:
                answer = self._http.request(method, url, json=body, timeout=HANG_SECONDS)
            except requests.ReadTimeout:
                self._journal.surprises.append(f"{method} {path} hung for {HANG_SECONDS} seconds")
            except requests.RequestException:
                self._journal.count("no answer")
            else:
                if answer.status_code < 500:
                    return answer
                # No fault of ours may break the log: that is an alarm, and only an admin can end it.
                if answer.status_code == 503 and "log_broken" not in answer.text:
                    self._journal.count("503")
                else:
                    self._surprise(method, path, answer)
            if not retry or self._give_up.wait(0.25):
                raise Abandoned

    def _surprise(self, method: str, path: str, answer: requests.Response) -> None:
        text = " ".join(answer.text.split())[:300]
        self._journal.surprises.append(f"{method} {path} answered {answer.status_code}: {text}")
