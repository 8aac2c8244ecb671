import stat

import pytest

from counterfoil_sdk import Client, CounterfoilError, Refused, Unavailable, cli


def test_a_whole_session_waits_on_disk_and_another_process_delivers_it(live, link, tmp_path, capsys):
    link.down = True
    client = Client(link.url, buffer=tmp_path, retry_for=0)
    with client.session("a", subjects=["customer:1"]) as session:
        receipt = session.record("decision", output="a private matter")
        assert receipt.buffered
        assert session.checkpoint("after-decision", {"n": 1})["buffered"]
    with pytest.raises(Unavailable):
        client.flush()
    file = tmp_path / "buffer.sqlite3"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    assert cli.main(["flush", str(tmp_path)]) == 0
    assert "Writes delivered: 3" in capsys.readouterr().out
    decision, checkpoint = live.records(session.id)
    assert (decision["id"], checkpoint["action_type"]) == (receipt.id, "checkpoint")
    assert decision["timestamp"] < decision["received_at"]
    assert live.seal_facts(session.id)["confirmed"] is False
    assert Client().verify(session.id)["verdict"] == "verified"
    assert b"a private matter" not in file.read_bytes()


def test_order_is_kept_through_an_outage_and_the_head_is_still_confirmed(live, link, tmp_path):
    with Client(link.url, buffer=tmp_path).session("a") as session:
        receipts = [session.record("query", input=0)]
        link.lose_answers = 1
        receipts += [session.record("query", input=number) for number in (1, 2)]
    assert [receipt.buffered for receipt in receipts] == [False, True, True]
    assert [record["body"]["input"] for record in live.records(session.id)] == [0, 1, 2]
    assert live.seal_facts(session.id)["confirmed"] is True


def test_writers_of_one_run_share_a_buffer(live, link, tmp_path, run):
    link.down = True
    first, second = (Client(link.url, buffer=tmp_path).session(name) for name in "ab")
    for number, session in enumerate([first, second, first]):
        session.record("query", input=number)
    first.seal()
    second.seal()
    link.down = False
    assert second.verify()["verdict"] == "verified"
    assert [record["body"]["input"] for record in live.run_records(run)] == [0, 1, 2]


def test_a_refused_write_is_kept_and_reported_and_blocks_nothing(live, link, tmp_path):
    link.down = True
    client = Client(link.url, buffer=tmp_path)
    session = client.session("a")
    session.record("ponder", output="keep me")
    session.record("query")
    link.down = False
    with pytest.raises(Refused):
        Client(token="wrong", buffer=tmp_path).flush()
    with pytest.raises(CounterfoilError, match="Delivered 1; the site refused 1"):
        client.flush()
    assert b"keep me" in (tmp_path / "buffer.sqlite3").read_bytes()
    assert len(live.records(session.id)) == 1
