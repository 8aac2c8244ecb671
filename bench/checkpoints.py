"""Checkpoints through the API: a diff of two 5 MB states, and the cost of a late checkpoint beside an early one."""

import json
import sys
import time
from copy import deepcopy
from functools import partial
from random import Random
from statistics import median
from typing import Any

from bench.harness import BenchSite, against_target, best_of, temporary_site

STATE_BYTES = 5_000_000
CHECKPOINTS = 10_000
SAMPLE = 200


class Agent:
    """Calls the site's own request handler, without a network in between."""

    def __init__(self, site: BenchSite) -> None:
        from django.test import Client

        self.client = Client(headers={"Authorization": f"Bearer {site.token}", "Host": "127.0.0.1"})

    def take(self, session_id: str, state: Any) -> str:
        sent = json.dumps({"name": "before-tool-choice", "state": state})
        answer = self.client.post(f"/api/v1/sessions/{session_id}/checkpoints/", sent, "application/json")
        assert answer.status_code == 201, answer.content
        return str(answer.json()["id"])

    def changes(self, first: str, second: str) -> list[Any]:
        return list(self.client.get(f"/api/v1/checkpoints/{first}/diff/{second}/").json()["changes"])


def conversation(dice: Random) -> dict[str, Any]:
    words = [f"word{number}" for number in range(2000)]
    messages: list[dict[str, Any]] = []
    size = 0
    while size < STATE_BYTES:
        content, usage = " ".join(dice.choices(words, k=20)), {"tokens": dice.randrange(999), "cost": 0.125}
        messages.append(
            {"id": len(messages), "role": dice.choice(["user", "tool"]), "content": content, "usage": usage}
        )
        size += len(json.dumps(messages[-1], separators=(",", ":"))) + 1
    return {"messages": messages}


def diffs(site: BenchSite, agent: Agent) -> None:
    dice, session_id = Random(1), site.open().id
    before = conversation(dice)
    started = time.perf_counter()
    first = agent.take(session_id, before)
    print(f"Redacting and storing 5 MB ({len(before['messages']):,} messages): {time.perf_counter() - started:.2f} s")

    few, every = deepcopy(before), deepcopy(before)
    for index in dice.sample(range(len(few["messages"])), 100):
        few["messages"][index]["content"] += " edited"
    for message in every["messages"]:
        message["usage"]["tokens"] += 1
    for label, after in (("100 messages edited", few), ("every message edited", every)):
        after["messages"].insert(5000, {"role": "system", "content": "A new instruction."})
        measure_diff(agent, f"{label} and one inserted", first, agent.take(session_id, after))


def measure_diff(agent: Agent, label: str, first: str, second: str) -> None:
    count, cpu = len(agent.changes(first, second)), best_of(2, lambda: agent.changes(first, second), time.process_time)
    label = f"Seconds to diff two 5 MB states, {label} ({count:,} changes, {cpu:.2f} s of CPU)"
    against_target(label, best_of(3, lambda: agent.changes(first, second)), at_most=1.5)


def growth(site: BenchSite, agent: Agent, count: int) -> None:
    """The two sessions take turns, so that a change in the machine's load falls on both."""
    from ledger.checkpoints import storing

    state = {"messages": ["A message of ordinary length, in a state of about one kilobyte."] * 16}
    long = site.open()
    for _ in range(count - 1):
        storing.store(long, site.submitter, storing.NewCheckpoint("before-tool-choice", state))
    times: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(SAMPLE):
        for late, session_id in ((False, site.open().id), (True, long.id)):
            times[late].append(best_of(1, partial(agent.take, session_id, state)))
    early, late_cost = median(times[False]), median(times[True])
    print(f"A session's first checkpoint: {early * 1000:.2f} ms; checkpoint {count:,}: {late_cost * 1000:.2f} ms")
    against_target(f"Checkpoint {count:,} against the first", late_cost / early, at_most=1.2)


def main() -> None:
    with temporary_site() as site:
        agent = Agent(site)
        diffs(site, agent)
        growth(site, agent, int(sys.argv[1]) if sys.argv[1:] else CHECKPOINTS)


if __name__ == "__main__":
    main()
