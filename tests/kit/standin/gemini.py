"""The Gemini API, as far as Gemini CLI uses it."""

import json
import os
import re
from hashlib import sha256

from tests.kit.standin.script import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Fault, Reply, Request

PATH = re.compile(r"/v1beta/models/([^:/]+):streamGenerateContent")

# With a model named, the CLI does not ask a router first.
_SETTINGS = '// mine\n{"privacy": {"usageStatisticsEnabled": false}, "model": {"name": "gemini-2.5-pro"}}\n'
_RPC = "type.googleapis.com/google.rpc."
_ERRORS = {
    Fault.RATE_LIMIT: (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota, check your plan and billing."),
    Fault.USAGE_LIMIT: (429, "RESOURCE_EXHAUSTED", "You have used up your quota."),
    Fault.BAD_LOGIN: (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    Fault.NO_CREDIT: (429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
    Fault.UNKNOWN_MODEL: (404, "NOT_FOUND", "The model is not found for API version v1beta."),
    Fault.OVERLOAD: (503, "UNAVAILABLE", "The model is overloaded."),
    Fault.CONTEXT_OVERFLOW: (
        400,
        "INVALID_ARGUMENT",
        "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
    ),
}


def environment(url, home, login):
    (home / ".gemini").mkdir(exist_ok=True)
    (home / ".gemini/settings.json").write_text(_SETTINGS)
    return {"GOOGLE_GEMINI_BASE_URL": url, **({"GEMINI_API_KEY": "dummy-key"} if login else {})}


def parse(path, headers, body):
    contents = body["contents"]
    texts = ["\n".join(map(_flatten, content["parts"])) for content in contents]
    replies = [index for index, content in enumerate(contents) if content["role"] == "model"]
    return Request(
        provider="gemini",
        credential=headers.get("x-goog-api-key", ""),
        conversation=sha256(texts[0].encode()).hexdigest(),  # a request holds no id
        replies=len(replies),
        latest="\n".join(texts[replies[-1] + 1 if replies else 0 :]),
        text="\n".join(texts),
        model=PATH.match(path)[1],
        tools=[each["name"] for tool in body.get("tools", []) for each in tool.get("functionDeclarations", [])],
        body=body,
    )


def _flatten(part):
    if "functionResponse" in part:
        return "\n".join(map(str, part["functionResponse"]["response"].values()))
    text = part.get("text") or json.dumps(part.get("functionCall"))
    return re.sub(r"(?s)^<session_context>.*</session_context>", "", text)


def render(request, reply):
    """The status, headers and body of the response."""
    match reply:
        case Reply("fail", (fault, seconds)):
            return _error(fault, seconds)
        case Reply("say" | "cut_off", (text,)):
            parts = _halves(text)
        case Reply("call", (tool, arguments)):
            parts = [{"functionCall": {"name": tool, "args": arguments}}]
        case Reply("answer", (value,)):
            parts = _halves(f"Here it is:\n```json\n{json.dumps(value)}\n```")
        case Reply("shell", (command,)):
            parts = _call("run_shell_command", command=command)
        case Reply("write", (path, content)):
            parts = _call("write_file", file_path=path, content=content)
        case Reply("read", (path,)) if os.path.isabs(path):  # `read_file` stays inside the workspace
            parts = _call("run_shell_command", command=f"cat '{path}'")
        case Reply("read", (path,)):
            parts = _call("read_file", file_path=path)
        case _:
            raise TypeError(f"The script returned {reply!r} for {request}.")
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = "MAX_TOKENS" if reply.kind == "cut_off" else "STOP"
    chunks[-1]["usageMetadata"] = {
        "promptTokenCount": INPUT_TOKENS + CACHED_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + CACHED_TOKENS + OUTPUT_TOKENS,
    }
    return 200, {"Content-Type": "text/event-stream"}, "".join(f"data: {json.dumps(each)}\n\n" for each in chunks)


def _halves(text):
    return [{"text": text[: len(text) // 2]}, {"text": text[len(text) // 2 :]}]


def _call(name, **arguments):
    return [{"functionCall": {"name": name, "args": arguments}}]


def _error(fault, seconds):
    code, status, message = _ERRORS[fault]
    details = [{"@type": f"{_RPC}RetryInfo", "retryDelay": f"{seconds}s"}] if seconds else []
    error = {"code": code, "status": status, "message": message, "details": details}
    return code, {"Content-Type": "application/json"}, json.dumps({"error": error})
