"""Runs the repository's commit-msg hooks on the message that a task is to land with.

The message is Loki's, so a refusal is no fault of the work and never costs it. The agent is asked once for a
better subject.
"""

import shlex
from base64 import b64decode

from loki.contract.settings import CommitSettings
from loki.core.commands.session import Activity, Warn
from loki.core.commands.tasks import Rejection
from loki.once import once
from loki.prompts.text import block, template
from loki.repository import hooks
from loki.repository.branch import Branch, Work
from loki.repository.hooks import Hook
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.tasks.hook_runs import cannot_run, with_own_files
from loki.waiting import offload
from loki.workspace.base import Caller, CommandResult, Recording, Workspace

# Output is cut to size line by line, so the message comes back encoded.
_SCRIPT = """printf %s {message} > .git/COMMIT_EDITMSG
said=$({{ {command} .git/COMMIT_EDITMSG; }} 2>&1) || {{ code=$?; printf '%s\\n' "$said"; exit $code; }}
base64 < .git/COMMIT_EDITMSG | tr -d '\\n' | fold -w 400
"""


class MessageHooks:
    """One serves all the tasks of a run."""

    def __init__(self, ledger: Ledger, branch: Branch, checker: Checker, settings: CommitSettings) -> None:
        self._ledger = ledger
        self._branch = branch
        self._checker = checker
        self._enabled = settings.hooks
        self._base = ledger.state.base
        self._asked: set[str] = set()
        self._subjects: dict[str, str] = {}
        self._beyond_agents: set[Hook] = set()
        """Those that want what no agent can give, such as a sign-off. No more turns are paid for on their account."""

    async def run(
        self, workspace: Workspace, work: Work, task_id: str, subject: str | None
    ) -> tuple[str | None, Rejection | None]:
        """Return the message as the hooks leave it, if there are any, or else the request for another subject."""
        tasks = self._ledger.state.tasks
        task = tasks[task_id]
        if not self._enabled or task.sync or not await offload(lambda: self._found):
            return None, None
        if subject and task_id in self._asked:
            self._subjects[task_id] = subject
        ids = [*(each.id for each in tasks.carried_by(task_id)), task_id]
        message = self._branch.message(task.title, task.commit_body, ids, self._subjects.get(task_id))
        for hook in self._found:
            result = await self._execute(hook, message, workspace, work, task_id)
            if result.passed:
                message = _decoded(result.output) or message
                continue
            self._ledger.log(task_id, f"-- the commit-msg hook `{hook.name}` failed:\n{result.output}")
            is_hopeless = task_id in self._asked or hook in self._beyond_agents or cannot_run(result)
            if is_hopeless:
                self._give_up(hook, result)
            elif task.progress.turn.by_hand:
                self._ledger.apply(Warn(f"{task_id}: {_complaint(hook, result)}"))
            else:
                self._asked.add(task_id)
                return None, _request(hook, message, result)
        return message, None

    @once
    def _found(self) -> list[Hook]:
        return hooks.find(self._branch.repo, self._base, "commit-msg")

    async def _execute(self, hook: Hook, message: str, workspace: Workspace, work: Work, task_id: str) -> CommandResult:
        staged = await offload(with_own_files, self._branch, work, self._base, hook)
        script = _SCRIPT.format(message=shlex.quote(message), command=hook.command)
        async with self._checker.slots(workspace).take():
            await self._checker.prepare(workspace, staged.commit, task_id)
            await workspace.stage(staged.base)
            self._ledger.apply(Activity(task_id, "checking its commit message", is_step=True))
            return await workspace.run(script, Caller(task_id=task_id), Recording.NONE)

    def _give_up(self, hook: Hook, result: CommandResult) -> None:
        if hook not in self._beyond_agents:
            self._beyond_agents.add(hook)
            self._ledger.apply(Warn(_complaint(hook, result)))


def _decoded(output: str) -> str:
    """Empty if some of it was cut."""
    try:
        return b64decode("".join(output.split()), validate=True).decode().replace("\0", "")
    except ValueError:
        return ""


def _complaint(hook: Hook, result: CommandResult) -> str:
    if cannot_run(result):
        return f"The commit-msg hook `{hook.name}` cannot run, so messages land without it: {result.complaint}"
    advice = "The work lands all the same. Word the messages with `[commit] template`."
    return f"The commit-msg hook `{hook.name}` refuses Loki's message. {advice} It says: {result.complaint}"


def _request(hook: Hook, message: str, result: CommandResult) -> Rejection:
    detail = f"The commit-msg hook `{hook.name}` wants another message.\n{result.output}"
    feedback = template(
        "message_refused", message=block("commit_message", message), output=block("check_output", result.output)
    )
    return Rejection("check-failed", detail, feedback, free=True)
