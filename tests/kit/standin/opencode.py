"""The Chat Completions API, which local model servers speak, as far as opencode uses it."""

import json
import re
from uuid import uuid4

from tests.kit.standin.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fault, Reply, Request

PATH = re.compile(r"/v1/chat/completions$")

_STATUSES = {Fault.RATE_LIMIT: 429, Fault.BAD_LOGIN: 401, Fault.UNKNOWN_MODEL: 404, Fault.OVERLOAD: 503}
_OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")


def environment(url, home, login):
    local = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"coder": {}}}
    config = {
        "model": "local/coder",
        "provider": {"local": local},
        "enabled_providers": ["local"],
        "agent": {"title": {"disable": True}},
    }
    folder = home / ".config/opencode"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "opencode.json").write_text(json.dumps(config))
    switches = {f"OPENCODE_DISABLE_{name}": "1" for name in _OFFLINE}
    return {**switches, "npm_config_registry": url}  # it installs its plug-in kit in the background


def parse(path, headers, body):
    messages = [message for message in body["messages"] if message["role"] != "system"]
    texts = [json.dumps(message.get("content") or message.get("tool_calls")) for message in messages]
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    return Request(
        provider="opencode",
        credential=headers.get("Authorization", "").removeprefix("Bearer "),
        conversation=texts[0],
        replies=len(replies),
        latest="\n".join(texts[replies[-1] + 1 if replies else 0 :]),
        text="\n".join(texts),
        model=body["model"],
        tools=[tool["function"]["name"] for tool in body.get("tools", [])],
        body=body,
    )


def render(request, reply):
    """The status, headers and body of the response."""
    match reply:
        case Reply("fail", (fault, _)):
            headers = {"Content-Type": "application/json", "retry-after-ms": 1}
            return _STATUSES[fault], headers, json.dumps({"error": {"message": "The request was refused."}})
        case Reply("say", (text,)):
            delta = {"content": text}
        case Reply("answer", (value,)):
            delta = {"content": json.dumps(value)}
        case Reply("shell", (command,)):
            delta = _call("bash", command=command, description="A command")
        case Reply("write", (path, content)):
            delta = _call("write", filePath=path, content=content)
        case _:
            raise TypeError(f"The script returned {reply!r} for {request}.")
    usage = {
        "prompt_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
    }
    reason = "tool_calls" if "tool_calls" in delta else "stop"
    chunk = {"id": uuid4().hex, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": usage}
    return 200, {"Content-Type": "text/event-stream"}, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def _call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": uuid4().hex, "type": "function", "function": function}]}
