def test_a_threads_sessions_are_listed_once_each_and_only_in_their_project(site):
    first, second, outsider = site.session(), site.session(), site.api("agent", "other")
    statuses = [
        site.agent.post("threads/", {"thread": "t", "session": s.id}).status_code for s in (first, second, first)
    ]
    assert statuses == [201, 201, 200]
    assert site.agent.get("threads/?thread=t").json()["results"] == [{"session": first.id}, {"session": second.id}]
    assert outsider.get("threads/?thread=t").json()["results"] == []
    assert outsider.post("threads/", {"thread": "t", "session": first.id}).status_code == 404
    assert site.api("auditor").post("threads/", {"thread": "t", "session": first.id}).status_code == 403
    assert site.agent.get("threads/").json()["field"] == "thread"
