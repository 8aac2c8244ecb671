import json
import logging

import pytest
from django.test import Client

from auditsite.operations.loglines import Formatter
from ledger import recording
from ledger.errors import Invalid

SECRET = "Pemberton"


@pytest.fixture(params=[False, True], ids=["text", "json"])
def logged(caplog, request):
    caplog.set_level(logging.INFO, "auditsite")
    caplog.handler.setFormatter(Formatter(as_json=request.param))
    return caplog


def test_a_failing_request_is_logged_by_route_and_place_with_none_of_its_content(site, settings, logged, monkeypatch):
    def fail(*_):
        raise ValueError(SECRET) from KeyError(SECRET)

    session = site.session(0, seal=False)
    settings.CELERY_TASK_ALWAYS_EAGER = False
    monkeypatch.setattr(recording, "append", fail)
    answer = site.agent.post(f"sessions/{session.id}/records/?q={SECRET}", {"action_type": "query", "input": SECRET})
    Client().get(f"/accounts/first-admin/{SECRET}/")
    Client().get("/", headers={"Host": SECRET})
    assert answer.status_code == 500
    for expected in ("ValueError", "KeyError", " in fail", "/sessions/<id:id>/records/", answer["X-Request-ID"]):
        assert expected in logged.text
    assert SECRET.lower() not in logged.text.lower()


@pytest.mark.parametrize(
    ("logger", "arguments", "expected"),
    [
        ("verifier.x", ["Not sealed: %s", Invalid("bad_key", SECRET)], "Not sealed: Invalid (bad_key)"),
        ("gunicorn.error", ["Error handling request %s", f"/?q={SECRET}"], "Error handling request _"),
        ("gunicorn.error", [f"Invalid request from ip=::1: '{SECRET}'"], "Invalid request from ip"),
        ("celery.app", ["Try %(n)d raised %(exc)s", {"n": 3, "exc": SECRET}], "Try 3 raised _"),
    ],
)
def test_messages_lose_the_values_that_could_be_content(logger, arguments, expected):
    record = logging.LogRecord(logger, logging.ERROR, "", 0, arguments[0], tuple(arguments[1:]), None)
    assert json.loads(Formatter(as_json=True).format(record))["message"] == expected
