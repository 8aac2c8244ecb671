"""The shape of an invented session, before it is written to the ledger."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any


@dataclass
class Story:
    project: str
    agent_id: str
    title: str
    external_id: str
    subjects: list[str]
    initiator: str
    platform: str
    actions: list[dict[str, Any]] = field(default_factory=list)

    def add(self, action_type: str, name: str, given: Any, result: Any, reasoning: str | None = None) -> None:
        action = {"action_type": action_type, "input": given, "output": result, "reasoning": reasoning}
        self.actions.append({**action, "metadata": {"name": name}})


def money(amount: Decimal | int) -> Decimal:
    return Decimal(amount).quantize(Decimal("0.01"))
