"""Record what an agent does in Counterfoil. Start with `Client` or `AsyncClient`."""

from counterfoil_sdk.aio import AsyncClient, AsyncSession
from counterfoil_sdk.client import Client
from counterfoil_sdk.errors import ChainMismatch, CounterfoilError, NotConfigured, Refused, Unavailable
from counterfoil_sdk.session import Receipt, Session, tool
from counterfoil_sdk.values import to_json

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "ChainMismatch",
    "Client",
    "CounterfoilError",
    "NotConfigured",
    "Receipt",
    "Refused",
    "Session",
    "Unavailable",
    "to_json",
    "tool",
]
