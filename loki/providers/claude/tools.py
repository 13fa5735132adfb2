"""Claude Code's tool calls: how they are shown, which are permitted, and which the user's rules have refused."""

from loki.contract.settings import Settings
from loki.providers.base import Turn
from loki.providers.loops import LoopWatch
from loki.providers.wire import Json, pick

_VERBS = {"NotebookEdit": "edit", "Grep": "search", "Glob": "find", "WebFetch": "fetch", "Bash": "$"}
_SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "skill")
_READING = ("Read", "Grep", "Glob")
_NEEDS_APPROVAL = "The user's own rules ask for their approval of this, and nobody is there to give it."


class ToolCalls:
    def __init__(self, turn: Turn, settings: Settings) -> None:
        self._turn = turn
        self._settings = settings
        self._loops = LoopWatch(turn.inbox)
        self._running: dict[str, tuple[str, Json]] = {}
        self._refused_by_loki: set[str] = set()
        self.refused: list[str] = []
        """The calls that the user's own rules or hooks have refused."""

    def begin(self, call: object) -> None:
        name = pick(str, call, "name")
        if name == "StructuredOutput":
            return
        arguments = dict(pick(dict, call, "input"))
        arguments.pop("description", None)  # the model words it anew for the same command
        step = self._describe(name, arguments)
        self._running[pick(str, call, "id")] = (step, arguments)
        self._turn.listener.activity(step)

    def end(self, result: Json) -> None:
        """Take a tool's result. May raise `Failed`."""
        parts = [pick(str, part, "text") for part in pick(list, result, "content")]
        printed = pick(str, result, "content") or "\n".join(part for part in parts if part)
        if printed:
            self._turn.listener.output(printed)
        if call := self._running.pop(pick(str, result, "tool_use_id"), None):
            step, arguments = call
            self._loops.saw(step, arguments, printed)

    def answer(self, request: Json) -> Json:
        """Reply to the CLI's question whether it may use a tool."""
        if _comes_from_a_rule(request):
            return {"behavior": "deny", "message": _NEEDS_APPROVAL}
        if objection := self._objection(request):
            self._refused_by_loki.add(pick(str, request, "tool_use_id"))
            return {"behavior": "deny", "message": objection}
        return {"behavior": "allow", "updatedInput": pick(dict, request, "input")}

    def take_denials(self, result: Json) -> None:
        for denial in pick(list, result, "permission_denials"):
            step = self._describe(pick(str, denial, "tool_name"), pick(dict, denial, "tool_input"))
            if pick(str, denial, "tool_use_id") not in self._refused_by_loki and step not in self.refused:
                self.refused.append(step)

    def _objection(self, request: Json) -> str | None:
        """Why Loki refuses what the CLI asks about by itself. It has nothing against a file such as `.npmrc`."""
        tool = pick(str, request, "tool_name")
        if tool.startswith("mcp__") and pick(str, request, "mcp_server", "name") not in self._settings.agents.mcp:
            return "The user has not allowed this MCP server for unattended work."
        if tool == "Bash" and request.get("classifier_approvable") is False:
            return f"Only a person may approve this command. {pick(str, request, 'decision_reason')}"
        is_outside = request.get("decision_reason_type") == "workingDir"
        if is_outside and tool not in _READING and not self._settings.sandbox.enabled:
            return "Change only files in your working directory."
        return None

    def _describe(self, tool: str, arguments: Json) -> str:
        subjects = [pick(str, arguments, key) for key in _SUBJECTS]
        subject = next(filter(None, subjects), "")
        for root in (self._turn.cwd, self._turn.cwd.resolve()):
            subject = subject.removeprefix(f"cd {root} && " if tool == "Bash" else f"{root}/")
        return f"{_VERBS.get(tool, tool.lower())} {subject}".strip()


def _comes_from_a_rule(request: Json) -> bool:
    """Whether an `ask` rule or a hook is why the CLI asks. Then the user wants to decide in person."""
    reason = request.get("decision_reason_type")
    if reason in ("rule", "hook") or request.get("matched_ask_rule"):
        return True
    # Of a chain of commands the CLI says no more than this: it suggests no rule that would allow the chain.
    return reason == "subcommandResults" and "permission_suggestions" not in request
