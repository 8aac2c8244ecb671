import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from counterfoil_sdk import Client, CounterfoilError, cli


def test_everything_given_one_run_joins_one_session(live, run):
    def work(number):
        with Client().session(f"agent-{number}") as session:
            return [session.record("query", input=[number, step]) for step in range(3)]

    with ThreadPoolExecutor(6) as pool:
        receipts = [receipt for some in pool.map(work, range(6)) for receipt in some]
    assert sorted(receipt.sequence for receipt in receipts) == list(range(18))
    records = live.run_records(run)
    assert all(record["agent_id"] == f"agent-{record['body']['input'][0]}" for record in records)
    assert live.seal_facts(receipts[0].session) is None


def test_a_latecomers_subjects_and_case_go_in_its_records(live, sdk, run):
    sdk.session("first", external_id="CASE-1", subjects=["customer:1"]).record("query")
    late = sdk.session("late", external_id="CASE-2", subjects=["customer:1", "order:9"])
    late.record("query", subjects=["invoice:3"])
    assert live.session_body(late.id)["subjects"] == ["customer:1"]
    assert [record["body"] for record in live.run_records(run)] == [
        {},
        {"subjects": ["invoice:3", "order:9"], "metadata": {"external_id": "CASE-2"}},
    ]


def test_a_latecomers_checkpoints_carry_its_subjects_too(live, sdk, run):
    sdk.session("first").record("query")
    sdk.session("late", subjects=["order:9"]).checkpoint("after-query", {})
    record = live.run_records(run)[1]
    assert (record["agent_id"], record["body"]["subjects"]) == ("late", ["order:9"])


def test_a_command_that_names_no_agent_writes_as_the_runs(live, sdk, run):
    sdk.session("refund-agent").record("query")
    assert cli.main(["decide", "Refund"]) == 0
    assert [record["agent_id"] for record in live.run_records(run)] == ["refund-agent"] * 2


def test_a_run_that_resumes_after_its_seal_continues_in_a_linked_session(live, sdk, run):
    session = sdk.session("a", subjects=["customer:1"])
    before = session.record("query")
    assert cli.main(["seal"]) == 0
    after = session.record("update")
    session.seal()
    first, second = sdk.run_sessions(run)
    assert (first["id"], second["id"], after.sequence) == (before.session, after.session, 0)
    assert first["id"] in json.dumps(second["origin"])
    assert live.session_body(second["id"])["subjects"] == ["customer:1"]
    assert cli.main(["verify"]) == 0


@pytest.mark.parametrize("alone", [True, False])
def test_only_a_sole_writer_confirms_the_head(live, sdk, run, alone):
    with sdk.session("a", seal=True) as session:
        session.record("query")
        (session if alone else sdk.session("b")).record("query")
    assert live.seal_facts(session.id)["confirmed"] is alone
    assert live.seal_facts(session.id)["count"] == 2


def test_sealing_or_verifying_a_run_never_creates_a_session(sdk, run):
    with pytest.raises(CounterfoilError, match="no run named"):
        sdk.session("a").seal()
    sdk.session("a").record("query")
    assert sdk.session("a").seal() == sdk.session("b").seal()
    assert sdk.session("c").verify()["verdict"] == "verified"
    assert len(sdk.run_sessions(run)) == 1


def test_the_command_line_declares_a_decision_and_seals(live, sdk, run, capsys):
    decide = ["decide", "Refund", "--reasoning", "Lost", "--input", '{"n":0.10000000000000000001}', "--id", "d1"]
    for _ in range(2):
        assert cli.main([*decide, "--subject", "customer:1", "--external-id", "CASE-1"]) == 0
    assert cli.main(["verify"]) == 3
    assert "unverified (open)" in capsys.readouterr().out
    assert cli.main(["seal", "--json"]) == cli.main(["seal", "--json"]) == 0
    first, again = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == again
    (record,) = live.run_records(run)
    assert (record["action_type"], record["body"]["output"], record["body"]["reasoning"]) == (
        "decision",
        "Refund",
        "Lost",
    )
    assert str(record["body"]["input"]["n"]) == "0.10000000000000000001"
    assert live.session_body(first["session"])["external_id"] == "CASE-1"
    assert cli.main(["verify"]) == 0
    live.cut_last_record(first["session"])
    assert cli.main(["verify"]) == 1


def test_the_command_line_explains_what_it_cannot_do(live, link, run, monkeypatch, capsys):
    assert cli.main(["seal"]) == 2
    assert f"no run named '{run}'" in capsys.readouterr().err
    link.down = True
    monkeypatch.setenv("COUNTERFOIL_URL", link.url)
    assert cli.main(["decide", "Refund", "--retry-for", "0"]) == 3
    monkeypatch.delenv("COUNTERFOIL_RUN")
    with pytest.raises(SystemExit, match="2"):
        cli.main(["decide", "Refund"])
    assert "COUNTERFOIL_RUN" in capsys.readouterr().err
