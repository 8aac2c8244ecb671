"""The MCP gateway: it relays bytes unchanged between an agent and a server, and records calls on the way.

`messages` reads what passes, `conversation` decides what must be recorded, and `recorder` writes it. `stdio` and
`proxy` are the two transports. Neither passes a message on until the conversation has accepted it.
"""
