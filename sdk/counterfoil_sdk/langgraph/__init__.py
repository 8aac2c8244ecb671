"""Record a LangGraph thread: `builder.compile(checkpointer=CounterfoilSaver(your_saver))`."""

from counterfoil_sdk.langgraph.saver import CounterfoilSaver

__all__ = ["CounterfoilSaver"]
