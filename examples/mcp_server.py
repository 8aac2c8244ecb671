"""A small MCP server for mcp_agent.py. It knows nothing of Counterfoil."""

from mcp.server import MCPServer

server = MCPServer("orders")


@server.tool()
def find_order(number: str) -> dict[str, str | float | None]:
    """Look an order up."""
    return {"number": number, "total": 64.95, "promised": "2026-03-02", "delivered": None}


@server.tool()
def refund(number: str, amount: float) -> str:
    """Pay money back to the customer."""
    return f"Refunded {amount:.2f} on order {number}."


@server.resource("policy://refunds")
def refund_policy() -> str:
    return "Refund orders of up to 100.00 that were never delivered."


if __name__ == "__main__":
    server.run()
