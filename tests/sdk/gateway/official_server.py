"""The official server library over Streamable HTTP, on the listening socket whose descriptor is argv[1].

/mcp streams its answers, /json/mcp sends plain JSON, and /moved and /away redirect.
"""

import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult
from starlette.applications import Starlette
from starlette.responses import RedirectResponse
from starlette.routing import Mount, Route


def build():
    server = MCPServer("bank", log_level="CRITICAL")

    @server.tool()
    async def pay(note: str, ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        await anyio.Path(note).write_text("paid")
        return "paid"

    @server.tool()
    async def slow(started: str, until: str) -> str:
        Path(started).touch()
        while not Path(until).exists():
            await anyio.sleep(0.01)
        return "done"

    @server.tool(structured_output=False)
    def statement(size: int) -> str:
        return "x" * size

    @server.tool()
    def whoami(ctx: Context) -> str:
        return ctx.request_context.request.headers["authorization"]

    @server.tool()
    def transfer(ctx: Context) -> str | InputRequiredResult:
        if ctx.input_responses:
            return f"approval: {ctx.input_responses['sure'].action}"
        question = ElicitRequestFormParams(message="Sure?", requested_schema={"type": "object", "properties": {}})
        return InputRequiredResult(input_requests={"sure": ElicitRequest(params=question)}, request_state="round-1")

    return server


streaming, plain = build(), build()
routes = [
    Route("/moved", lambda request: RedirectResponse("/mcp"), methods=["POST"]),
    Route("/away", lambda request: RedirectResponse(request.url.replace(hostname="localhost")), methods=["POST"]),
    Mount("/json", plain.streamable_http_app(json_response=True)),
    Mount("/", streaming.streamable_http_app()),
]


@asynccontextmanager
async def lifespan(app):
    async with streaming.session_manager.run(), plain.session_manager.run():
        yield


config = uvicorn.Config(Starlette(routes=routes, lifespan=lifespan), log_level="warning")
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
