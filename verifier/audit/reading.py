"""An audit as the command, the API and the page present it."""

from collections.abc import Callable
from typing import Any

from verifier.audit import running
from verifier.audit.sessions import STATES
from verifier.models.audits import Audit

Sight = Callable[[str | None, str | None], bool]
"""Whether a reader may see a session, given its project and when it was opened. None is "unknown" or "any"."""

_NO_RESULT: dict[str, Any] = {"verdict": None, "reason": None, "limits": [], "checks": [], "findings": []}


def as_json(audit: Audit, sees: Sight = lambda project, opened_at: True) -> dict[str, Any]:
    """The verdict is the whole site's. Sessions are named and counted only as far as the reader may see them."""
    content = audit.trusted
    answer = {"id": audit.id, **{name: content.get(name) for name in ("trigger", "started_at", "finished_at")}}
    if "result" not in content:
        current, (done, total) = running.under_way(), running.progress(audit)
        status = "failed" if current is None or current.id != audit.id else "running" if "site" in content else "queued"
        return {**answer, "status": status, "progress": {"done": done, "total": total}, **_NO_RESULT}
    result, tally = content["result"], content["tally"]
    visible = [counts for project, counts in tally["counts"].items() if sees(project or None, None)]
    summary = "The site log and every session are intact." if result["verdict"] == "verified" else result["summary"]
    return {
        **answer,
        "status": "done",
        **result,
        "summary": summary,
        "counts": {state: sum(counts.get(state, 0) for counts in visible) for state in STATES},
        "sessions": [session for session in tally["named"] if sees(session["project"], session["opened_at"])],
    }
