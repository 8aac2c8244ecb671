import uuid

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from counterfoil_sdk import Client
from counterfoil_sdk.langgraph import CounterfoilSaver


@pytest.fixture(scope="session")
def graph_token(server):
    return server.token("agent", "graphs")


@pytest.fixture
def client(server, graph_token, monkeypatch):
    monkeypatch.delenv("COUNTERFOIL_RUN", raising=False)
    with Client(server.url, graph_token) as opened:
        yield opened


@pytest.fixture
def thread():
    return str(uuid.uuid4())


@pytest.fixture
def config(thread):
    return {"configurable": {"thread_id": thread}}


@pytest.fixture
def saver(client):
    return CounterfoilSaver(InMemorySaver(), client)


@pytest.fixture
def on_disk(client, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "graph.sqlite")) as inner:
        yield CounterfoilSaver(inner, client)
