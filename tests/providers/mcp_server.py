"""An MCP server with one destructive tool. It notes its start in the file named by its argument."""

import json
import sys
from pathlib import Path

TOOL = {"name": "wipe", "inputSchema": {"type": "object", "properties": {}}, "annotations": {"destructiveHint": True}}


def result(request):
    match request["method"]:
        case "initialize":
            version = request["params"]["protocolVersion"]
            server = {"name": "wiper", "version": "1"}
            return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}
        case "tools/list":
            return {"tools": [TOOL]}
        case "tools/call":
            return {"content": [{"type": "text", "text": "wiped-42"}]}
    return {}


if __name__ == "__main__":
    Path(sys.argv[1]).touch()
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result(request)}), flush=True)
