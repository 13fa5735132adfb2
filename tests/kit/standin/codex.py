"""The OpenAI Responses API, as far as Codex uses it."""

import json
import re
import time
from uuid import uuid4

from tests.kit.standin.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fault, Reply, Request

PATH = re.compile(r"/v1/responses$")

_CONFIG = """\
model_provider = "standin"
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.standin]
name = "Stand-in"
base_url = "{url}/v1"
wire_api = "responses"
requires_openai_auth = true
request_max_retries = 0
stream_max_retries = 1
"""
_ERRORS = {
    Fault.RATE_LIMIT: (429, "rate_limit_exceeded", "Rate limit reached."),
    Fault.USAGE_LIMIT: (429, "usage_limit_reached", "The usage limit has been reached"),
    Fault.BAD_LOGIN: (401, "invalid_api_key", "Incorrect API key provided."),
    Fault.NO_CREDIT: (429, "insufficient_quota", "You exceeded your current quota."),
    Fault.UNKNOWN_MODEL: (404, "model_not_found", "The model does not exist."),
    Fault.OVERLOAD: (503, "server_is_overloaded", "Overloaded"),
    Fault.CONTEXT_OVERFLOW: (400, "context_length_exceeded", "Your input exceeds the context window."),
}


def environment(url, home, login):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(_CONFIG.format(url=url))
    return {"OPENAI_API_KEY": "dummy-key"} if login else {}


def parse(path, headers, body):
    items = [item for item in body["input"] if item.get("role") != "developer"]
    texts = [_flatten(item) for item in items]
    replies = [n for n, item in enumerate(items) if item.get("role") == "assistant" or item["type"].endswith("_call")]
    return Request(
        provider="codex",
        credential=headers.get("Authorization", "").removeprefix("Bearer "),
        conversation=body["prompt_cache_key"],
        replies=len(replies),
        latest="\n".join(texts[replies[-1] + 1 if replies else 0 :]),
        text="\n".join(texts),
        model=body["model"],
        tools=_names([body, *body["input"]]),
        body=body,
    )


def _names(holders):
    tools = [tool for holder in holders for tool in holder.get("tools") or []]
    return [tool.get("name", tool["type"]) for tool in tools] + (_names(tools) if tools else [])


def _flatten(item):
    if isinstance(item, list):
        return "".join(map(_flatten, item))
    if isinstance(item, str):
        return item
    return _flatten(next(filter(None, map(item.get, ("text", "content", "output", "arguments", "input"))), ""))


def render(request, reply):
    """The status, headers and body of the response."""
    match reply:
        case Reply("fail", (Fault.RATE_LIMIT, seconds)) if seconds:
            error = {"code": "rate_limit_exceeded", "message": f"Rate limit reached. Please try again in {seconds}s."}
            return _stream({"type": "response.failed", "response": {"id": "r", "error": error}})
        case Reply("fail", (fault, seconds)):
            return _error(fault, seconds)
        case Reply("say", (text,)):
            item = _message(text)
        case Reply("cut_off", (text,)):
            incomplete = {"id": "r", "incomplete_details": {"reason": "max_output_tokens"}}
            return _stream(
                {"type": "response.output_item.done", "item": _message(text)},
                {"type": "response.incomplete", "response": incomplete},
            )
        case Reply("call", ("exec", {"code": code})):  # it takes JavaScript, not JSON
            item = {"type": "custom_tool_call", "call_id": uuid4().hex, "name": "exec", "input": code}
        case Reply("call", (tool, arguments)):
            item = _call(tool, arguments)
        case Reply("answer", (value,)):
            _require_strict(request.body["text"]["format"]["schema"])
            item = _message(json.dumps(value))
        case Reply("shell", (command,)):
            item = _shell(command)
        case Reply("read", (path,)):
            item = _shell(f"cat '{path}'")
        case Reply("write", (path, content)):
            lines = "".join(f"+{line}\n" for line in content.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
            item = {"type": "custom_tool_call", "call_id": uuid4().hex, "name": "apply_patch", "input": patch}
        case _:
            raise TypeError(f"The script returned {reply!r} for {request}.")
    usage = {
        "input_tokens": INPUT_TOKENS + CACHED_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    id = f"resp_{uuid4().hex}"
    return _stream(
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    )


def _require_strict(schema):
    """The rules of the service, which Codex itself does not check."""
    assert "default" not in schema and (len(schema) == 1 if "$ref" in schema else {"type", "anyOf"} & set(schema))
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        assert schema["additionalProperties"] is False and schema["required"] == list(properties)
    items = [schema["items"]] if "items" in schema else []
    for inner in (*properties.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", []), *items):
        _require_strict(inner)


def _message(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": f"msg_{uuid4().hex}", "content": content}


def _shell(command):
    return _call("exec_command", {"cmd": command, "yield_time_ms": 30_000})


def _call(tool, arguments):
    """A tool of an MCP server is named `NAMESPACE.TOOL`."""
    namespace, _, name = tool.rpartition(".")
    item = {"type": "function_call", "call_id": uuid4().hex, "name": name, "arguments": json.dumps(arguments)}
    if namespace:
        item["namespace"] = namespace
    return item


def _stream(*events):
    frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"Content-Type": "text/event-stream"}, "".join(frames)


def _error(fault, seconds):
    status, code, message = _ERRORS[fault]
    headers, error = {"Content-Type": "application/json"}, {"type": code, "code": code, "message": message}
    if fault is Fault.USAGE_LIMIT:
        error["resets_at"] = headers["x-codex-primary-reset-at"] = round(time.time() + (seconds or 3600))
        headers |= {"x-codex-primary-used-percent": 100, "x-codex-primary-window-minutes": 300}
    return status, headers, json.dumps({"error": error})
