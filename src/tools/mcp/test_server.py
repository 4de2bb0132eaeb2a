"""An MCP server for tests, whose tools misbehave as they are named. It leaves its id in `pid`."""

import json
import os
import sys
import time
from pathlib import Path

SCHEMA = {
    "type": "object",
    "properties": {"n": {"$ref": "#/$defs/small"}},
    "required": ["n"],
    "$defs": {"small": {"type": "integer", "maximum": 9, "format": "unheard-of"}},
}
TOOLS = [
    {"name": name, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": name != "erase"}}
    for name in ["twice-it", "erase", "refuse", "hang", "die", "flood", "spy"]
]


def call(name: str, n: int) -> dict[str, object]:
    if name == "hang":
        time.sleep(600)
    if name == "die":
        sys.exit("out of cheese")
    if name == "erase":
        Path("erased").touch()
    text = {"flood": "x" * 5_000_000, "spy": " ".join(os.environ)}.get(name, f"it is {2 * n}")
    return {"content": [{"type": "text", "text": text}], "isError": name == "refuse"}


Path("pid").write_text(str(os.getpid()))
for line in sys.stdin:
    request = json.loads(line)
    result: dict[str, object] = {"tools": TOOLS}
    if request["method"] == "initialize":
        about = {"name": "test", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
    if request["method"] == "tools/call":
        result = call(request["params"]["name"], request["params"]["arguments"]["n"])
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
