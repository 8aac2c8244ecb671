import pytest

from counterfoil_sdk import Client, Unavailable
from counterfoil_sdk.langgraph import entries
from counterfoil_sdk.langgraph.journal import Journal


def test_an_entry_whose_answer_was_lost_blocks_nothing_when_the_subjects_change(live, link, thread):
    journal = Journal(Client(link.url, retry_for=0), "a", "", {})
    first, second = (entries.deletion(thread, "prune", []) for _ in range(2))
    session = journal.session(thread).open()
    link.lose_answers = 1
    with pytest.raises(Unavailable):
        journal.write(thread, first)
    journal.write(thread, second, {"configurable": {"counterfoil_subjects": ["customer:1"]}})
    assert [record["id"] for record in live.records(session.id)] == [first["id"], second["id"]]
