import json

import pytest

from ledger.fields import new_id
from ledger.models import Record, Session

QUERY = {"action_type": "query"}


@pytest.fixture
def route(site):
    return f"sessions/{site.session(0, seal=False).id}"


def test_bad_input_names_field_and_cause_and_stores_nothing(site, route):
    cases = [
        ({}, "required", "action_type"),
        ({"action_type": "checkpoint"}, "unknown_action_type", "action_type"),
        ([QUERY, {**QUERY, "reasoning": 5}], "wrong_type", "[1].reasoning"),
        ([QUERY, "text"], "wrong_type", "[1]"),
        ({**QUERY, "rationale": "lost"}, "unknown_field", "rationale"),
        ({**QUERY, "\ud83d": 1}, "unknown_field", "\ud83d"),
        ({**QUERY, "subjects": "one"}, "wrong_type", "subjects"),
        ({**QUERY, "id": "17"}, "invalid_id", "id"),
        ([{**QUERY, "id": "0" * 8 + "-0000" * 3 + "-" + "0" * 12}] * 2, "duplicate_id", "[1].id"),
        ({**QUERY, "agent_id": "a\nb"}, "invalid_text", "agent_id"),
        ({**QUERY, "agent_id": "\ud83d"}, "invalid_text", "agent_id"),
        ({**QUERY, "timestamp": "2026-01-31T09:30:00"}, "invalid_time", "timestamp"),
        ({**QUERY, "timestamp": "2026-02-30T09:30:00Z"}, "invalid_time", "timestamp"),
        ({**QUERY, "timestamp": "0001-01-01T00:00:00+01:00"}, "invalid_time", "timestamp"),
        ([], "empty_batch", None),
        (b'{"action_type":"query","input":{"a":1,"a":2}}', "duplicate_key", "input.a"),
        (b'[{"action_type":"query","output":NaN}]', "invalid_number", "[0].output"),
        (b'{"action_type":"query","input":' + b"[" * 101 + b"]" * 101 + b"}", "too_deep", None),
        (b"action_type=query", "invalid_json", None),
    ]
    for sent, code, field in cases:
        answer = site.agent.post(f"{route}/records/", sent)
        assert answer["Content-Type"] == "application/problem+json"
        assert (answer.status_code, answer.json()["code"], answer.json()["field"]) == (400, code, field)
    assert not Record.objects.exists()


def test_limits(site, route):
    for sent, code in [
        ({**QUERY, "input": "x" * 8 * 2**20}, "record_too_large"),
        ([QUERY] * 5001, "too_many_records"),
        (b" " * (32 * 2**20 + 1), "request_too_large"),
    ]:
        answer = site.agent.post(f"{route}/records/", sent)
        assert (answer.status_code, answer.json()["code"]) == (413, code)
    deep = {**QUERY, "input": json.loads("[" * 100 + "]" * 100)}
    largest = {**QUERY, "input": "x" * (8 * 2**20 - 12)}
    assert site.agent.post(f"{route}/records/", [deep, largest, *[QUERY] * 4998]).json()["count"] == 5000


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("2026-01-31T09:30:00.123456789Z", "2026-01-31T09:30:00.123456Z"),
        ("2026-01-31T00:30:00.9999999+01:00", "2026-01-30T23:30:00.999999Z"),
        ("0987-01-31t09:30:00z", "0987-01-31T09:30:00.000000Z"),
    ],
)
def test_times_are_stored_as_utc_microseconds(site, sent, stored):
    session = site.session([{**QUERY, "timestamp": sent}])
    assert Record.objects.get().timestamp == stored
    assert site.verify(session)["verdict"] == "verified"


def test_awkward_values_are_kept_exactly(site, route):
    body = r'{"input":["a\u0000b","\ud83d"," é ",9007199254740993,9007199254740992,0.10000000000000001]}'
    site.agent.post(f"{route}/records/", b'{"action_type":"query","output":null,' + body[1:].encode())
    site.agent.post(f"{route}/seal/")
    assert site.agent.get(f"{route}/records/").json()["results"][0]["body"] == body
    assert site.agent.get(f"{route}/").json()["verdict"] == "verified"


def test_a_retry_gets_its_first_answer_even_after_more_records_and_the_seal(site, route):
    site.agent.post(f"{route}/records/", QUERY)
    batch = [{**QUERY, "id": new_id().upper(), "input": number} for number in range(2)]
    first = site.agent.post(f"{route}/records/", batch)
    site.agent.post(f"{route}/records/", QUERY)
    site.agent.post(f"{route}/seal/")
    again = site.agent.post(f"{route}/records/", batch)
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert Record.objects.count() == 4
    assert site.agent.post(f"{route}/records/", QUERY).json()["code"] == "session_sealed"


@pytest.mark.parametrize("change", [{"input": 1}, {"agent_id": "other"}, {"timestamp": "2026-01-01T00:00:00Z"}])
def test_an_id_reused_for_other_content_refuses_the_whole_batch(site, route, change):
    action = {**QUERY, "id": new_id()}
    site.agent.post(f"{route}/records/", action)
    answer = site.agent.post(f"{route}/records/", [QUERY, {**action, **change}])
    assert (answer.status_code, answer.json()["field"], Record.objects.count()) == (409, "[1].id", 1)


def test_a_seal_confirms_or_refuses_the_head_that_the_agent_saw(site, route):
    receipt = site.agent.post(f"{route}/records/", QUERY).json()
    assert site.agent.post(f"{route}/seal/", {"count": 1, "head": "0" * 64}).json()["code"] == "head_mismatch"
    first = site.agent.post(f"{route}/seal/", {"count": 1, "head": receipt["head"]}).json()
    assert site.agent.post(f"{route}/seal/").json() == first
    assert '"confirmed":true' in site.agent.get(f"{route}/records/0/proof/").json()["seal"]["entry"]


def test_while_the_store_is_away_opening_and_sealing_wait_and_recording_goes_on(site, route):
    with site.store_away():
        assert site.agent.post("sessions/", {"agent_id": "a"}).status_code == 503
        assert site.agent.post(f"{route}/records/", QUERY).status_code == 201
        assert site.agent.post(f"{route}/seal/").status_code == 503
    assert Session.objects.get().sealed_at is None


def test_pages_of_records_follow_each_other(site):
    url, sequences = f"sessions/{site.session(25).id}/records/?limit=10", []
    while url:
        page = site.agent.get(url).json()
        url, sequences = page["next"], sequences + [record["sequence"] for record in page["results"]]
    assert sequences == list(range(25))
