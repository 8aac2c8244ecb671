import pytest


def test_links_start_where_asked_and_hold_no_bodies(site):
    session = site.session(records=4)
    records = site.agent.get(f"sessions/{session.id}/records/").json()["results"]
    page = site.agent.get(f"sessions/{session.id}/links/?start=1&limit=2").json()
    names = ("sequence", "id", "action_type", "previous_hash", "hash")
    assert page["results"] == [{name: record[name] for name in names} for record in records[1:3]]
    assert [link["sequence"] for link in site.agent.get(page["next"]).json()["results"]] == [3]


@pytest.mark.parametrize("start", ["-1", "x", "9" * 30])
def test_a_bad_start_is_named(site, start):
    answer = site.agent.get(f"sessions/{site.session().id}/links/?start={start}")
    assert (answer.json()["code"], answer.json()["field"]) == ("invalid_number", "start")


def test_an_outsider_sees_no_links(site):
    assert site.api("agent", "elsewhere").get(f"sessions/{site.session().id}/links/").status_code == 404
