"""A refund agent that records its own work. Rules stand in for the model, so it needs no key.

Set COUNTERFOIL_URL and COUNTERFOIL_TOKEN, then: python examples/python_agent.py
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from counterfoil_sdk import Client, tool

LIMIT = Decimal("100.00")


@dataclass
class Order:
    number: str
    total: Decimal
    promised: date
    delivered: date | None


@tool(action_type="query")
def find_order(number: str) -> Order:
    return Order(number, Decimal("64.95"), promised=date(2026, 3, 2), delivered=None)


@tool(action_type="update", omit=["api_key"])
def refund(number: str, amount: Decimal, api_key: str) -> dict:
    return {"refund": "RF-2291", "amount": amount}


def main() -> None:
    client = Client()
    with client.session("refund-agent", external_id="CASE-7731", subjects=["customer:1042", "order:A-5512"]) as session:
        order = find_order("A-5512")
        session.checkpoint("before-refund", {"order": order, "limit": LIMIT}, code_version="1.0.0")
        if order.delivered is None and order.total <= LIMIT:
            session.record(
                "decision",
                input=order,
                output="Refund in full",
                reasoning=f"The parcel was due on {order.promised} and never arrived. {order.total} is within {LIMIT}.",
            )
            refund(order.number, order.total, api_key="not-for-the-record")
        else:
            session.record("escalation", input=order, reasoning="The policy does not cover this case.")
    print(f"{session.verify()['verdict']}: {client.url}/sessions/{session.id}/")


if __name__ == "__main__":
    main()
