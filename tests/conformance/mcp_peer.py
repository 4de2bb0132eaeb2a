"""A server from the official SDK. usage: mcp_peer.py stdio | (streams | json | stateless) PORT"""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("peer")


@server.tool()
def shout(text: str, times: int | None = None) -> str:
    """Repeats a text in capitals."""
    return text.upper() * (times or 1)


way = sys.argv[1]
if way == "stdio":
    server.run()
else:
    server.run(
        "streamable-http",
        port=int(sys.argv[2]),
        json_response=way == "json",
        stateless_http=way == "stateless",
    )
