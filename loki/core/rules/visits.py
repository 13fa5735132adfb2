"""The user takes a task's files, and gives them back. No agent works on the task in between."""

from dataclasses import replace

from loki.contract import requests
from loki.contract.errors import conflict
from loki.contract.status import Provider
from loki.contract.text import command_line
from loki.core.commands.visits import VisitEnded
from loki.core.progress import Challenge, ReadyToLand
from loki.core.rules import queue
from loki.core.rules.draft import Draft, rule
from loki.core.rules.steering import then_resume
from loki.core.task import Asking, Failed, Held, Landed, Mending, Running, TaskRecord, Waiting


@rule.register
def _began(request: requests.VisitRequest, draft: Draft) -> None:
    task = draft.state.find_task(request.task_id)
    _require_own_files(task)
    if request.attach:
        _require_conversation(task, draft.state.run.provider)
    if request.attach and task.progress.node:
        shell = command_line("loki", "shell", task.id)
        cause = f"The conversation of {task.id} is on node {task.progress.node}."
        raise conflict(cause, f"`{shell}` brings its files here.")
    draft.put_progress(task.id, replace(task.progress, visited=True))
    if isinstance(task.state, Running):
        draft.move(task.id, Waiting())
    queue.refresh_all(draft)
    draft.emit_session("session:noted", f"{task.id}: the user has taken its files")


@rule.register
def _ended(command: VisitEnded, draft: Draft) -> str:
    task_id = command.task_id
    draft.put_progress(task_id, replace(draft.progress(task_id), visited=False))
    draft.emit_session("session:noted", f"{task_id}: the user has given its files back")
    reply = _go_on(command, draft)
    queue.refresh_all(draft)
    return reply


def _go_on(command: VisitEnded, draft: Draft) -> str:
    task = draft.tasks[command.task_id]
    has_failed = isinstance(task.state, Failed)
    if task.is_settled:
        return f"Task {task.id} was {task.status} meanwhile."
    if not command.edited and not command.feedback:
        return f"You changed nothing in {task.id}."

    progress = task.progress
    if command.edited and (has_failed or isinstance(progress.step, ReadyToLand)):
        # Edits to tests are the user's own here, so they go to the review and not back to the agent.
        challenges = tuple(dict.fromkeys([*progress.challenges, Challenge.WEAKENED]))
        progress = replace(progress, step=replace(progress.turn, by_hand=True), challenges=challenges)
        outlook = f"Your changes to {task.id} go to the checks, and to its agent only if those fail."
    elif command.feedback:
        progress = replace(progress, step=replace(progress.turn, feedback=command.feedback, interrupted=False))
        outlook = f"The agent of {task.id} goes on from where you left it."
    else:
        outlook = f"Your changes are saved, and the agent of {task.id} goes on from them."
    draft.put_progress(task.id, progress)

    if has_failed:
        queue.reopen(draft, [task.id])
    elif isinstance(task.state, Asking) and command.feedback:
        draft.move(task.id, Waiting())
    elif isinstance(task.state, Asking):
        return f"Your changes are saved. Task {task.id} still waits for an answer."
    return then_resume(draft, outlook)


def _require_own_files(task: TaskRecord) -> None:
    if isinstance(task.state, Landed):
        raise conflict(f"Task {task.id} has landed.", "Use `loki prompt` to ask for a change.")
    if task.is_settled:
        raise conflict(f"Task {task.id} is skipped.", f"`{command_line('loki', 'retry', task.id)}` reopens it.")
    if isinstance(task.state, Mending):
        raise conflict(f"The planner is looking at {task.id} just now.", "Try again when it has answered.")
    if isinstance(task.state, Held) or task.joined_to:
        other = task.carrier or task.joined_to or "a later task"
        raise conflict(f"The work of {task.id} passes to {other}.", "Name that task instead.")


def _require_conversation(task: TaskRecord, usual_provider: Provider) -> None:
    shell = command_line("loki", "shell", task.id)
    note = command_line("loki", "inject", "--task", task.id)
    next_step = f'`{shell}` opens a shell in its files, and `{note} "..."` sends its agent a note.'
    if (task.agent or task.provider or usual_provider) is Provider.CUSTOM:
        cause = f"Task {task.id} has a `custom` agent, and `attach` opens only Claude Code, Codex and Gemini CLI."
        raise conflict(cause, next_step)
    if not task.progress.conversation.id:
        raise conflict(f"No agent has begun a conversation about {task.id} yet, so there is none to open.", next_step)
