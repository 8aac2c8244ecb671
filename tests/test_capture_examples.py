"""The LangGraph and OpenTelemetry examples, run as their readers would run them."""

import json
import re
import subprocess
import sys

import pytest

from tests.servers import ROOT, Server, environment_with, wait_for


def python(server, token, *arguments):
    given = {"COUNTERFOIL_URL": server.url, "COUNTERFOIL_TOKEN": token, "PYTHONPATH": "sdk"}
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=ROOT, env=environment_with(given), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def examples_token(server):
    return server.token("agent", "capture examples")


def test_one_agent_checks_anothers_trail_and_the_session_verifies(server, examples_token):
    output = python(server, examples_token, "examples/langgraph_agent.py")
    assert "3 of 3 checkpoints" in output and "\nverified: " in output


def test_the_langgraph_manuals_code_runs(server, examples_token):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/langgraph.md").read_text(), re.DOTALL)
    assert python(server, examples_token, "-c", "\n".join(blocks)) == "3 checkpoints are intact\n"


def test_the_real_exporters_spans_are_sealed_when_idle_and_verify(tmp_path):
    with Server(tmp_path / "home", environment={"COUNTERFOIL_OTLP_IDLE_SECONDS": "1"}) as server:
        token = server.token("agent")
        conversation = python(server, token, "examples/opentelemetry_agent.py").split()[2]
        api, url = server.api(token), f"{server.url}/api/v1/sessions/"

        def judged():
            return [one for one in api.get(f"{url}?external_id={conversation}").json()["results"] if one["verdict"]]

        [session] = wait_for(judged, what="the idle seal")
        records = api.get(f"{url}{session['id']}/records/").json()["results"]
    assert (session["status"], session["verdict"], session["agent_id"]) == ("sealed", "verified", "support-agent")
    assert [record["action_type"] for record in records] == ["decision", "tool_call", "decision"]
    assert json.loads(records[1]["body"])["input"] == {"order": "A-5512"}
