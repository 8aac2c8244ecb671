"""A claims graph that pauses for approval. A second agent checks its trail before carrying on. It needs no model key.

Install langgraph, set COUNTERFOIL_URL and COUNTERFOIL_TOKEN, then: python examples/langgraph_agent.py
"""

import uuid
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from counterfoil_sdk import Client
from counterfoil_sdk.langgraph import CounterfoilSaver

EXCESS = 250


class Claim(TypedDict, total=False):
    amount: int
    payable: int
    approved_by: str
    payment: str


def assess(claim: Claim) -> Claim:
    return {"payable": max(claim["amount"] - EXCESS, 0)}


def approve(claim: Claim) -> Claim:
    return {"approved_by": interrupt(f"Pay {claim['payable']}?")}


def pay(claim: Claim) -> Claim:
    return {"payment": f"Sent {claim['payable']}"}


def main() -> None:
    builder = StateGraph(Claim).add_sequence([assess, approve, pay]).add_edge(START, "assess")
    client, inner, thread = Client(), InMemorySaver(), str(uuid.uuid4())
    case = {"counterfoil_external_id": "CLAIM-4410", "counterfoil_subjects": ["policy:H-2207"]}
    config = {"configurable": {"thread_id": thread, **case}}

    assessor = CounterfoilSaver(inner, client, agent_id="claims-assessor")
    builder.compile(checkpointer=assessor).invoke({"amount": 1800}, config, durability="sync")

    with CounterfoilSaver(inner, client, agent_id="claims-payer") as payer:
        trail = payer.verify_trail(thread)
        if not trail["ok"]:
            raise SystemExit(f"Not paying: {[step for step in trail['steps'] if step['status'] != 'PASS']}")
        print(f"{trail['verified']} of {trail['checkpoint_count']} checkpoints are as the assessor left them")
        builder.compile(checkpointer=payer).invoke(Command(resume="duty manager"), config, durability="sync")

    session = trail["steps"][-1]["session"]
    print(f"{client.verify(session)['verdict']}: {client.url}/sessions/{session}/")


if __name__ == "__main__":
    main()
