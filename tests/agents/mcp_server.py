"""A small MCP server on stdio, with one tool that reads a file and one that writes one."""

import json
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}


def answer(method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "files", "version": "1"}, "capabilities": {"tools": {}}}
        return about | {"protocolVersion": params["protocolVersion"]}
    if method == "tools/list":
        return {
            "tools": [
                {"name": name, "description": name, "inputSchema": SCHEMA}
                for name in ("read_text", "write_text")
            ]
        }
    if method != "tools/call":
        return {}
    path = Path(params["arguments"]["path"])
    if params["name"] == "write_text":
        path.write_text(params["arguments"]["content"])
    return {
        "content": [{"type": "text", "text": path.read_text() if params["name"] == "read_text" else "Done."}]
    }


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
