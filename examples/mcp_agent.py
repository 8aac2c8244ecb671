"""An agent whose MCP calls are recorded by the gateway. Rules stand in for the model, so it needs no key.

Install `mcp`, set COUNTERFOIL_URL and COUNTERFOIL_TOKEN, then: python examples/mcp_agent.py
"""

import asyncio
import os
import subprocess
import sys
import uuid
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
# The same as counterfoil-gateway and counterfoil-run, but found even where PATH lacks them.
GATEWAY = [sys.executable, "-m", "counterfoil_sdk.gateway"]
RUN = [sys.executable, "-m", "counterfoil_sdk"]
ABOUT = ["--agent", "refund-agent", "--external-id", "CASE-7732", "--subject", "customer:1042"]


async def handle(number: str) -> None:
    # MCP clients hand a server only a few variables unless told otherwise, and the gateway needs ours.
    command, *arguments = [*GATEWAY, *ABOUT, "--", *SERVER]
    async with Client(StdioServerParameters(command=command, args=arguments, env=dict(os.environ))) as orders:
        policy = (await orders.read_resource("policy://refunds")).contents[0].text
        order = (await orders.call_tool("find_order", {"number": number})).structured_content
        if order["delivered"] is None and order["total"] <= 100:
            reasoning = f"The order never arrived, and the policy says: {policy}"
            subprocess.run([*RUN, "decide", "Refund in full", "--reasoning", reasoning, *ABOUT], check=True)
            await orders.call_tool("refund", {"number": number, "amount": order["total"]})


if __name__ == "__main__":
    os.environ.setdefault("COUNTERFOIL_RUN", f"refund-{uuid.uuid4()}")
    asyncio.run(handle("A-5513"))
    subprocess.run([*RUN, "seal"], check=True)
    sys.exit(subprocess.run([*RUN, "verify"], check=False).returncode)
