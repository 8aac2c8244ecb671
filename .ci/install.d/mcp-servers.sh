#!/bin/sh
# Real MCP servers for the gateway's tests: two that speak revision 2026-07-28 and two that speak 2025-11-25.
set -eu
tools="${1:-$PWD/.tools}"
mkdir -p "$tools/bin" "$tools/mcp"

python3 -m venv "$tools/mcp/venv"
"$tools/mcp/venv/bin/pip" install --quiet mcp-server-time==2026.10.19 mcp-server-git==2026.10.19 mcp==2.4.1
ln -sf "$tools/mcp/venv/bin/mcp-server-time" "$tools/mcp/venv/bin/mcp-server-git" "$tools/bin/"

command -v npm >/dev/null || apt-get install -y --no-install-recommends nodejs npm
npm install --silent --no-audit --no-fund --prefix "$tools/mcp" \
    @modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/server-filesystem@2026.8.31
ln -sf "$tools/mcp/node_modules/.bin/mcp-server-everything" "$tools/mcp/node_modules/.bin/mcp-server-filesystem" \
    "$tools/bin/"
