"""A conversation reported through OpenTelemetry: sealed when it fell quiet, and continued by a late span."""

import json
from typing import Any

from django.urls import reverse

from auditsite.demo.stage import Demo
from ledger.otlp import idle, receiving, spans

_QUIET_SECONDS = 300


def populate(demo: Demo) -> None:
    project = demo.project("Claims")
    asked = _said("user", "Is the burst pipe in my kitchen covered?")
    reply = _said("assistant", "Yes. Escape of water is covered, with an excess of 350.", "Section 4 covers it.")
    policy = {"cover": "Escape of water", "section": 4, "excess": 350}
    conversation = [
        _span(demo, 1, "invoke_agent claims-helpdesk", {"input.messages": asked}),
        _span(demo, 2, "execute_tool find_policy", _call("find_policy", {"policy": "H-2207"}, policy)),
        _span(demo, 3, "chat helpdesk-model", {"input.messages": asked, "output.messages": reply}),
    ]
    [session_id] = receiving.receive(project.id, demo.submitter(project), _batch(conversation)).sessions
    sent = _call("email_summary", {"to": "customer:5521"}, {"queued": True})
    late = _span(demo, 4, "execute_tool email_summary", sent)
    demo.wait(_QUIET_SECONDS)
    idle.seal(session_id, _QUIET_SECONDS)
    demo.wait(40)
    [linked_id] = receiving.receive(project.id, demo.submitter(project), _batch([late])).sessions
    demo.wait(_QUIET_SECONDS)
    idle.seal(linked_id, _QUIET_SECONDS)
    demo.suggest(
        "See a conversation that OpenTelemetry reported, and its late span.", reverse("session", args=[session_id])
    )


def _said(role: str, text: str, reasoning: str | None = None) -> str:
    thoughts = [{"type": "reasoning", "content": reasoning}] if reasoning else []
    return json.dumps([{"role": role, "parts": [*thoughts, {"type": "text", "content": text}]}])


def _call(tool: str, arguments: Any, result: Any) -> dict[str, str]:
    return {"tool.name": tool, "tool.call.arguments": json.dumps(arguments), "tool.call.result": json.dumps(result)}


def _span(demo: Demo, number: int, name: str, more: dict[str, str]) -> dict[str, Any]:
    start = int(demo.now.timestamp()) * 10**9
    demo.wait(2)
    values = {
        "operation.name": name.split()[0],
        "conversation.id": "CHAT-30418",
        "agent.name": "claims-helpdesk",
        **more,
    }
    return {
        "trace_id": bytes.fromhex("5b8efff798038103d269b633813fc60c"),
        "span_id": number.to_bytes(8),
        "parent_span_id": b"" if number == 1 else (1).to_bytes(8),
        "name": name,
        "start_time_unix_nano": start,
        "end_time_unix_nano": start + (9_400 if number == 1 else 1_200) * 10**6,
        "attributes": _attributes({f"gen_ai.{key}": value for key, value in values.items()}),
    }


def _batch(sent: list[dict[str, Any]]) -> list[spans.Span]:
    resource = {"attributes": _attributes({"service.name": "helpdesk", "counterfoil.subjects": "customer:5521"})}
    return spans.spans_in({"resource_spans": [{"resource": resource, "scope_spans": [{"spans": sent}]}]})


def _attributes(values: dict[str, str]) -> list[dict[str, Any]]:
    return [{"key": key, "value": {"string_value": value}} for key, value in values.items()]
