"""What the site has on record about one thread."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from counterfoil_sdk import Client, wire
from counterfoil_sdk.langgraph.stored import digest_of


@dataclass
class Recorded:
    """One checkpoint, and the writes that tasks made from it."""

    about: dict[str, Any] | None = None
    """Its latest `metadata.langgraph`. None if only writes are on record."""
    where: dict[str, Any] = field(default_factory=dict)
    writes: dict[str, dict[int, set[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(set)))
    """By task and index, the digests. Savers differ in whether a repeated write replaces the first."""
    sessions: set[str] = field(default_factory=set)
    adopted: bool = False
    deleted: bool = False


def read(client: Client, thread_id: str, session_ids: list[str]) -> dict[str, Recorded]:
    """By the digest of their place."""
    found = [entry for session_id in session_ids for entry in _entries(client, session_id, digest_of(thread_id))]
    history: dict[str, Recorded] = defaultdict(Recorded)
    for _, where, about in sorted(found, key=lambda entry: entry[0]):
        if about.get("kind") == "deletion":
            for gone in about["deleted"]:
                history[gone["place_digest"]].deleted = True
                history[gone["place_digest"]].sessions.add(where["session"])
            continue
        if history[about["place_digest"]].deleted:  # stored anew
            history[about["place_digest"]] = Recorded()
        recorded = history[about["place_digest"]]
        recorded.sessions.add(where["session"])
        recorded.adopted |= bool(about.get("adopted"))
        if about.get("kind") == "checkpoint":
            recorded.about, recorded.where = about, where
        for write in about.get("writes", ()):
            recorded.writes[about["task_digest"]][write["index"]].add(write["value_digest"])
    return dict(history)


def _entries(client: Client, session_id: str, thread_digest: str) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """A changed record is left out: the session's own verification reports it."""
    entries = []
    for record in client.items(f"sessions/{session_id}/records/?limit=1000"):
        if record["integrity"] in ("sound", "unproved") and thread_digest in (record["body"] or ""):
            try:
                body = wire.loads(record["body"])
                about = body["metadata"]["langgraph"]
                ours = about["thread_digest"] == thread_digest and about["kind"] in ("checkpoint", "writes", "deletion")
            except (ValueError, KeyError, TypeError):
                continue
            if ours:
                where = {"session": session_id, "sequence": record["sequence"], "blob_id": body.get("blob_id")}
                entries.append((record["received_at"], where, about))
    return entries
