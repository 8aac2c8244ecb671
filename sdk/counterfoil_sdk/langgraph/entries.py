"""What goes to the site: a checkpoint with readable state, a task's writes, or a deletion.

What `trail` needs to check them later is under `metadata.langgraph`.
"""

import uuid
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata as distributions
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple

from counterfoil_sdk import clock, to_json
from counterfoil_sdk.langgraph.stored import Place, Stored, digest_of, is_transcript

CAPTURE = "langgraph"

_NEXT = "branch:to:"
_ROUTING = ("branch:", "join:", "__no_writes__")
_SENDS = "__pregel_tasks"
_SPECIAL_WRITES = {
    "__error__": ("escalation", "failed"),
    "__interrupt__": ("escalation", "paused for an answer"),
}
_PLAIN_WORDS = {"__error__": "error", "__interrupt__": "questions", "__resume__": "answer", _SENDS: "tasks"}
_NAME_LENGTH = 200


def readable_state(channel_values: Mapping[str, Any]) -> dict[str, Any]:
    """The graph's own routing channels are left out. Transcripts are filled in by `checkpoint`."""
    state = {
        channel: {"snapshot": value.value, "updates": []} if _is_snapshot(value) else value
        for channel, value in channel_values.items()
        if not channel.startswith(_ROUTING)
    }
    if sends := _sends(state.pop(_SENDS, None)):
        state[_SENDS] = sends
    return to_json(state)


def checkpoint(
    saver: Any, saved: CheckpointTuple, state: dict[str, Any], parent_id: str | None, **facts: Any
) -> dict[str, Any]:
    """`saved` is the checkpoint as the graph gave it. The digest is of what `saver` now gives back."""
    place, stored, values = Place.of(saved.config), Stored(saver), saved.checkpoint["channel_values"]
    read_back = stored.read(place)
    upcoming = [name.removeprefix(_NEXT) for name in values if name.startswith(_NEXT)]
    upcoming = list(dict.fromkeys([*sorted(upcoming), *(str(send["node"]) for send in _sends(values.get(_SENDS)))]))
    about = {
        "kind": "checkpoint",
        "parent_checkpoint_id": parent_id,
        "next": upcoming,
        "metadata": to_json(saved.metadata),
        "stored_digest": read_back and stored.checkpoint_digest(read_back),
    }
    return {
        **_entry(place, about | facts),
        "name": _name(place, saved.metadata.get("source"), upcoming),
        "state": state | (_kept_elsewhere(saver, read_back, state) if read_back else {}),
        "schema_name": CAPTURE,
        "schema_version": str(saved.checkpoint.get("v")),
        "package_versions": _package_versions(),
    }


def writes(
    place: Place, task_id: str, task_path: str, written: Sequence[tuple[str, Any]], digests: list[str], **facts: Any
) -> dict[str, Any]:
    channels = [channel for channel, _ in written]
    node = task_path.partition("__pregel_pull, ")[2] or "A task"
    action_type, verb = next((_SPECIAL_WRITES[c] for c in channels if c in _SPECIAL_WRITES), ("update", "finished"))
    name = f"{_subgraph(place)}{node} {verb}"
    if node == "__start__" and action_type == "update":
        name = f"{_subgraph(place)}Input received"
    if set(channels) == {"__resume__"}:
        action_type, name = "decision", "Resumed with an answer"
    slots = [
        {"index": WRITES_IDX_MAP.get(channel, index), "value_digest": digest}
        for index, (channel, digest) in enumerate(zip(channels, digests, strict=True))
    ]
    about = {"kind": "writes", "task_id": task_id, "task_digest": digest_of(task_id), "writes": slots, **facts}
    about["next"] = [channel.removeprefix(_NEXT) for channel in channels if channel.startswith(_NEXT)]
    return {**_entry(place, about, name=name), "action_type": action_type, "output": _by_channel(written)}


def deletion(thread_id: str, operation: str, places: Sequence[Place]) -> dict[str, Any]:
    about = {"kind": "deletion", "thread_id": thread_id, "thread_digest": digest_of(thread_id), "operation": operation}
    about_all = {**about, "deleted": [{"place_digest": place.digest} for place in places]}
    metadata = {"capture": CAPTURE, "name": "Checkpoints deleted from the agent's saver", CAPTURE: about_all}
    return {**_identity(), "action_type": "delete", "output": {"checkpoints": len(places)}, "metadata": metadata}


def _entry(place: Place, about: dict[str, Any], **metadata: str) -> dict[str, Any]:
    where = {**place._asdict(), "thread_digest": digest_of(place.thread_id), "place_digest": place.digest}
    return {**_identity(), "metadata": {"capture": CAPTURE, **metadata, CAPTURE: where | about}}


def _identity() -> dict[str, str]:
    return {"id": str(uuid.uuid4()), "timestamp": clock.now()}


def _name(place: Place, source: str | None, upcoming: list[str]) -> str:
    name = "input" if source == "input" else f"before-{'+'.join(upcoming)}" if upcoming else "end"
    name = _subgraph(place) + (f"{source}-{name}" if source in ("update", "fork") else name)
    return "".join(letter if letter.isprintable() else "?" for letter in name[:_NAME_LENGTH])


def _subgraph(place: Place) -> str:
    """`review:TASK|score:TASK` gives `review/score/`."""
    return "".join(f"{part.partition(':')[0]}/" for part in place.checkpoint_ns.split("|") if part)


def _kept_elsewhere(saver: Any, read_back: CheckpointTuple, state: dict[str, Any]) -> dict[str, Any]:
    """The channels of which a checkpoint holds only a pointer, or nothing."""
    config, found = read_back.config, dict[str, Any]()
    for channel, value in read_back.checkpoint["channel_values"].items():
        if is_transcript(value):
            found[channel] = [entry.value for entry in saver.get_transcript(config=config, ref=value).entries]
    counted = read_back.metadata.get("counters_since_delta_snapshot") or ()
    if deltas := [channel for channel in counted if channel not in state]:
        for channel, history in saver.get_delta_channel_history(config=config, channels=deltas).items():
            seed, updates = history.get("seed"), [value for _, _, value in history["writes"]]
            start = {"snapshot": seed.value if _is_snapshot(seed) else seed} if "seed" in history else {}
            found[channel] = {**start, "updates": updates}
    return to_json(found)


def _is_snapshot(value: object) -> bool:
    return type(value).__name__ == "_DeltaSnapshot"


def _sends(sends: Any) -> list[dict[str, Any]]:
    return [{"node": getattr(send, "node", "task"), "arg": getattr(send, "arg", send)} for send in sends or ()]


def _by_channel(written: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    for channel, value in written:
        if not channel.startswith(_ROUTING):
            values.setdefault(channel, []).append(to_json(_sends([value])[0] if channel == _SENDS else value))
    for channel, word in _PLAIN_WORDS.items():
        if channel in values and word not in values:
            values[word] = values.pop(channel)
    return {channel: items[0] if len(items) == 1 else {"updates": items} for channel, items in values.items()}


@cache
def _package_versions() -> dict[str, str]:
    names = ("langgraph", "langgraph-checkpoint", "langchain-core")
    return {name: found.version for name in names for found in distributions.distributions(name=name)}
