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

# An ACP agent, up to its first prompt.
AGENT = """
replies = {"initialize": {"protocolVersion": 1, "agentInfo": {"version": "99.0.0"}}, "session/new": {"sessionId": "S"}}
def update(kind, session="S", /, **fields):
    emit({"method": "session/update", "params": {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}})
def say(text, session="S"):
    update("agent_message_chunk", session, content={"type": "text", "text": text})
def ask(method, **params):
    emit({"id": 1, "method": method, "params": params})
    return json.loads(input())
def may(kind):
    options = [{"optionId": each, "kind": each} for each in ("allow_always", "allow_once", "reject_once")]
    return ask("session/request_permission", toolCall={"toolCallId": kind, "kind": kind}, options=options)
def end(reason="end_turn", **fields):
    emit({"id": request["id"], "result": {"stopReason": reason, **fields}})
prompt = serve(replies, until="session/prompt")
"""


def install(path, body):
    """Returns the environment. `serve` answers requests up to the named one, which it leaves in `request`."""
    path.write_text(_PRELUDE + body)
    path.chmod(0o755)
    return {"PATH": str(path.parent)}
