"""Runs the hooks that Gemini CLI leaves out in ACP mode: `SessionStart`, `BeforeTool` and `AfterTool`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from loki.contract.base import now
from loki.providers import wire
from loki.providers.acp import calls
from loki.providers.base import Turn
from loki.providers.gemini import config
from loki.providers.probing import Answer, ask
from loki.providers.wire import Json, amount, pick, strings

_DEFAULT_TIMEOUT_MS = 60_000
_WARNING = 1  # the exit code with which a hook fails and yet blocks nothing


@dataclass(frozen=True)
class Verdict:
    objection: str = ""
    """Why a hook blocks the call or its result, if one does."""
    context: str = ""
    """What the hooks want the model to know."""


@dataclass(frozen=True)
class _Hook:
    event: str
    matcher: str
    command: str
    seconds: float

    def matches(self, subject: str) -> bool:
        if self.matcher in ("", "*"):
            return True
        try:
            return re.search(self.matcher, subject) is not None
        except re.error:
            return self.matcher == subject


class Hooks:
    def __init__(self, found: config.Config, turn: Turn) -> None:
        self._turn = turn
        self._hooks = _configured(found)

    async def session_start(self, session: str) -> Verdict:
        source = "resume" if self._turn.conversation else "startup"
        return await self._fire("SessionStart", source, {"session_id": session, "source": source})

    async def before_tool(self, session: str, call: Json) -> Verdict:
        return await self._fire("BeforeTool", tool_name(call), _tool_event(session, call))

    async def after_tool(self, session: str, call: Json) -> Verdict:
        printed = calls.printed_by(call)
        event = _tool_event(session, call) | {"tool_response": {"llmContent": printed, "returnDisplay": printed}}
        return await self._fire("AfterTool", tool_name(call), event)

    async def _fire(self, name: str, subject: str, event: Json) -> Verdict:
        cwd = str(self._turn.cwd)
        stdin = json.dumps({**event, "hook_event_name": name, "cwd": cwd, "timestamp": now().isoformat()})
        env = dict.fromkeys(("GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"), cwd)
        env["GEMINI_SESSION_ID"] = event["session_id"]
        contexts = []
        for hook in self._hooks:
            if hook.event != name or not hook.matches(subject):
                continue
            answer = await ask(self._turn.spawn, ["bash", "-c", hook.command], env, stdin, hook.seconds)
            verdict = _verdict(answer)
            if verdict.objection:
                return verdict
            if answer.error:
                self._turn.listener.output(f"{name} hook: {answer.error}")
            contexts.append(verdict.context)
        return Verdict(context="\n".join(contexts).strip())


def _verdict(answer: Answer) -> Verdict:
    """Read a hook's output as the CLI does: JSON decides if there is any, and otherwise the exit code."""
    text = answer.stdout.strip() or answer.stderr.strip()
    output = wire.parse(text)
    if output is None:
        blocks = answer.code not in (None, 0, _WARNING)
        return Verdict(objection=text or "no reason given") if blocks else Verdict()
    if output.get("decision") in ("deny", "block", "ask") or output.get("continue") is False:
        return Verdict(objection=pick(str, output, "reason") or pick(str, output, "stopReason") or "no reason given")
    return Verdict(context=pick(str, output, "hookSpecificOutput", "additionalContext"))


def tool_name(call: Json) -> str:
    """ACP has no field for a tool's name, but the CLI starts each call's id with it."""
    return pick(str, call, "toolCallId").partition("__")[0]


def _tool_event(session: str, call: Json) -> Json:
    """ACP does not give the model's arguments, so the main ones are worked out from what it shows."""
    name = tool_name(call)
    diffs = calls.diffs_of(call)
    arguments: Json = {}
    if call.get("kind") == "execute":
        arguments["command"] = pick(str, call, "title")
    elif path := calls.path_of(call):
        arguments["file_path"] = path
    else:
        arguments["description"] = pick(str, call, "title")
    if diffs and name == "replace":
        arguments["old_string"] = pick(str, diffs[0], "oldText")
        arguments["new_string"] = pick(str, diffs[0], "newText")
    elif diffs:
        arguments["content"] = pick(str, diffs[0], "newText")
    return {"session_id": session, "tool_name": name, "tool_input": arguments}


def _configured(found: config.Config) -> list[_Hook]:
    switches = [pick(dict, layer, "hooksConfig").get("enabled") for layer in found.layers]
    if next((switch for switch in switches if switch is not None), True) is False:
        return []
    disabled: list[str] = []
    for layer in found.layers:
        disabled += strings(layer, "hooksConfig", "disabled")

    hooks = []
    for layer in found.layers:
        hooks += _listed(layer, disabled, None)
    for extension in config.extensions():
        hooks += _listed(config.read_json(extension / "hooks/hooks.json") or {}, disabled, extension)
    return list(dict.fromkeys(hooks))


def _listed(source: Json, disabled: list[str], extension: Path | None) -> list[_Hook]:
    hooks = []
    for event in ("SessionStart", "BeforeTool", "AfterTool"):
        for group in pick(list, source, "hooks", event):
            for entry in pick(list, group, "hooks"):
                command = pick(str, entry, "command")
                if not command or (pick(str, entry, "name") or command) in disabled:
                    continue
                if extension:
                    command = command.replace("${extensionPath}", str(extension)).replace("${/}", "/")
                seconds = (amount(entry, "timeout") or _DEFAULT_TIMEOUT_MS) / 1000
                hooks.append(_Hook(event, pick(str, group, "matcher").strip(), command, seconds))
    return hooks
