"""The Anthropic Messages API, as far as Claude Code uses it."""

import json
import re
import time
from uuid import uuid4

from tests.kit.standin.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fault, Reply, Request

PATH = re.compile(r"/v1/messages(\?|$)")

_LOGINS = {
    "key": {"ANTHROPIC_API_KEY": "dummy-key"},
    "subscription": {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-token"},
}
_JSON = {"Content-Type": "application/json"}
_FILLER = "No response requested."  # a reply that the CLI makes up when it resumes after a kill
_STOP_REASONS = {"say": "end_turn", "cut_off": "max_tokens"}
_ERRORS = {
    Fault.RATE_LIMIT: (429, "rate_limit_error", "Too many requests."),
    Fault.USAGE_LIMIT: (429, "rate_limit_error", "The usage limit is reached."),
    Fault.BAD_LOGIN: (401, "authentication_error", "invalid x-api-key"),
    Fault.NO_CREDIT: (400, "invalid_request_error", "Your credit balance is too low"),
    Fault.UNKNOWN_MODEL: (404, "not_found_error", "model: not found"),
    Fault.OVERLOAD: (529, "overloaded_error", "Overloaded"),
    Fault.CONTEXT_OVERFLOW: (
        400,
        "invalid_request_error",
        "prompt is too long: 2000000 tokens > 1000000 maximum",
    ),
}


def environment(url, home, login):
    return {
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
        **(_LOGINS[login] if login else {}),
    }


def parse(path, headers, body):
    texts = [_flatten(message["content"]) for message in body["messages"]]
    roles = [message["role"] for message in body["messages"]]
    replies = [index for index, role in enumerate(roles) if role == "assistant" and texts[index] != _FILLER]
    return Request(
        provider="claude",
        credential=headers.get("X-Api-Key") or headers.get("Authorization", "").removeprefix("Bearer "),
        conversation=headers.get("X-Claude-Code-Session-Id", ""),
        replies=len(replies),
        latest="\n".join(texts[replies[-1] + 1 if replies else 0 :]),
        text="\n".join(texts),
        model=body["model"],
        tools=[tool["name"] for tool in body.get("tools", [])],
        body=body,
    )


def _flatten(content):
    match content:
        case str():
            return content
        case list():
            return "\n".join(map(_flatten, content))
        case {"input": arguments}:
            return json.dumps(arguments)
    return _flatten(content.get("text") or content.get("content") or "")


def render(request, reply):
    """The status, headers and body of the response."""
    match reply:
        case Reply("fail", (fault, seconds)):
            return _error(fault, seconds)
        case Reply("say" | "cut_off", (text,)):
            block = {"type": "text", "text": text}
        case Reply("shell", (command,)):
            block = _call("Bash", {"command": command})
        case Reply("write", (path, content)):
            block = _call("Write", {"file_path": path, "content": content})
        case Reply("read", (path,)):
            block = _call("Read", {"file_path": path})
        case Reply("call", (tool, arguments)):
            block = _call(tool, arguments)
        case Reply("answer", (value,)):
            block = _call("StructuredOutput", value)
        case _:
            raise TypeError(f"The script returned {reply!r} for {request}.")
    usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": request.model}
    stop = {"stop_reason": _STOP_REASONS.get(reply.kind, "tool_use")}
    if not request.body.get("stream"):
        usage["output_tokens"] = OUTPUT_TOKENS
        return 200, _JSON, json.dumps({**message, **stop, "content": [block], "usage": usage})
    if block["type"] == "text":
        empty = {**block, "text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    events = {
        "message_start": {"message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}}},
        "content_block_start": {"index": 0, "content_block": empty},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        "message_stop": {},
    }
    frames = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events.items())
    return 200, {"Content-Type": "text/event-stream"}, "".join(frames)


def _call(name, arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": arguments}


def _error(fault, seconds):
    status, kind, message = _ERRORS[fault]
    headers = dict(_JSON)
    if fault is Fault.USAGE_LIMIT:
        headers["anthropic-ratelimit-unified-status"] = "rejected"
        headers["anthropic-ratelimit-unified-reset"] = round(time.time() + (seconds or 3600))
        headers["anthropic-ratelimit-unified-representative-claim"] = "five_hour"
    elif seconds:
        headers["retry-after"] = seconds
    return status, headers, json.dumps({"type": "error", "error": {"type": kind, "message": message}})
