"""A JSON-RPC peer that is a few lines of Python."""

import sys

_PRELUDE = f"""#!{sys.executable} -S
import json, sys
if "--version" in sys.argv:
    sys.exit(print("99.0.0"))
def emit(message):
    print(json.dumps(message), flush=True)
def serve(replies, until):
    global request
    for line in sys.stdin:
        request = json.loads(line)
        if request.get("method") == until:
            return request["params"]
        if "id" in request:
            emit({{"id": request["id"], "result": replies.get(request["method"], {{}})}})
    sys.exit()
"""


def install(path, body):
    """Returns the environment. `serve` answers requests up to the named one, which it leaves in `request`."""
    path.write_text(_PRELUDE + body)
    path.chmod(0o755)
    return {"PATH": str(path.parent)}
