from base64 import urlsafe_b64encode

from auditsite.models import Token
from ledger.fields import new_id


def ids(answer):
    return [session["id"] for session in answer.json()["results"]]


def test_opening_a_session_again_is_a_retry_unless_its_content_differs(site):
    sent = {"id": new_id(), "agent_id": "a", "subjects": ["customer:7"]}
    first, again = site.agent.post("sessions/", sent), site.agent.post("sessions/", sent)
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert site.agent.post("sessions/", {**sent, "subjects": []}).status_code == 409
    assert site.api("agent", "other").post("sessions/", sent).status_code == 409


def test_the_id_of_a_deleted_session_cannot_be_used_again(site):
    session = site.session()
    site.sql("DELETE FROM ledger_session")
    assert site.agent.post("sessions/", {"id": session.id, "agent_id": "a"}).status_code == 409


def test_sessions_are_listed_newest_first_and_found_by_external_id(site):
    made = [site.session(0, external_id=name).id for name in ("a", "b\x00", "c")]
    first = site.agent.get("sessions/?limit=2")
    assert ids(first) + ids(site.agent.get(first.json()["next"])) == made[::-1]
    assert ids(site.agent.get("sessions/?external_id=b%00")) == [made[1]]


def test_a_made_up_cursor_is_refused(site):
    for cursor in (b"{", b"5", b'["a"]', b'["\\u0000","b"]', b"[null,null]"):
        assert site.agent.get(f"sessions/?cursor={urlsafe_b64encode(cursor).decode()}").json()["field"] == "cursor"


def test_a_run_is_one_session_until_it_is_sealed_and_then_a_linked_one(site):
    parts = []
    for _ in range(6):
        parts.append(site.agent.post("runs/", {"run": "r", "agent_id": "a"}).json())
        late = site.agent.post("runs/", {"run": "r", "agent_id": "b", "subjects": ["x"]}).json()
        assert (parts[-1]["created"], late["created"], late["id"]) == (True, False, parts[-1]["id"])
        site.agent.post(f"sessions/{late['id']}/seal/")
    assert [part["origin"]["session"] for part in parts[1:]] == [part["id"] for part in parts[:-1]]
    assert len(ids(site.agent.get("sessions/?run=r"))) == 6


def test_a_token_edited_in_the_database_stops_working(site):
    auditor, other = site.api("auditor"), site.api("agent", "other").token.project
    original = {"role": "auditor", "project": site.project, "name": "auditor"}
    for change in ({"role": "admin"}, {"project": other}, {"name": "someone else"}, {}):
        Token.objects.filter(id=auditor.token.id).update(**{**original, **change})
        assert auditor.get("sessions/").status_code == (401 if change else 200)


def test_the_description_of_the_api_is_valid_and_public(site, client):
    from drf_spectacular.validation import validate_schema

    schema = client.get("/api/v1/schema/").json()
    validate_schema(schema)
    assert "post" in schema["paths"]["/api/v1/sessions/{id}/records/"]
    assert client.get("/api/v1/docs/").status_code == 200


def test_an_unknown_route_is_a_problem_too(site):
    answer = site.agent.post("sessions", {})
    assert (answer.status_code, "slash" in answer.json()["detail"]) == (404, True)


def test_a_session_says_when_its_description_no_longer_matches_its_hash(site):
    session = site.session(external_id="CASE-1")
    site.verify(session)
    assert site.agent.get(f"sessions/{session.id}/").json()["integrity"] == "sound"
    site.sql("UPDATE ledger_session SET body = %s", b'{"external_id":"CASE-2"}')
    assert [one["integrity"] for one in site.agent.get("sessions/").json()["results"]] == ["changed"]
