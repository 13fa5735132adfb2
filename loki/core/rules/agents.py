"""What agents' turns change: counts, receipts, spend and limits."""

from dataclasses import replace
from typing import Literal

from loki.contract.event_types import AgentEventType
from loki.contract.text import one_line
from loki.core import queries
from loki.core.commands import agents as commands
from loki.core.effects import Log
from loki.core.life import Active
from loki.core.rules.draft import Draft, rule
from loki.core.rules.session import show_activity
from loki.core.rules.tasks import change_attempt

_MOST_TOOLS = 200


@rule.register
def _began(command: commands.TurnBegan, draft: Draft) -> None:
    agent = command.agent
    counts = draft.state.agents
    draft.state = replace(draft.state, agents=replace(counts, spawned=counts.spawned + 1, active=counts.active + 1))
    for note in queries.undelivered(draft.state, agent.name):
        sign(draft, note.id, agent.name, "queued")
    if agent.task_id:
        task = draft.running(agent.task_id)
        draft.put(replace(task, agent=agent.provider))
        earlier = task.attempts[-1].prompt_chars if task.attempts else 0
        change_attempt(draft, task.id, provider=agent.provider, prompt_chars=earlier + command.prompt_chars)
    show_activity(draft, agent.task_id, f"{agent.provider} is starting")
    _emit(draft, "agent:spawned", agent, f"{agent.provider} started")


@rule.register
def _ended(command: commands.TurnEnded, draft: Draft) -> None:
    agent = command.agent
    counts = draft.state.agents
    draft.state = replace(draft.state, agents=replace(counts, completed=counts.completed + 1, active=counts.active - 1))
    if command.failure is not None:
        draft.effects.append(Log(agent.name, command.failure))
        _emit(draft, "agent:failed", agent, one_line(command.failure))
    elif command.finished:
        _emit(draft, "agent:completed", agent, f"{agent.provider} finished")


@rule.register
def _stepped(command: commands.AgentStepped, draft: Draft) -> None:
    _emit(draft, "agent:output", command.agent, command.line)


@rule.register
def _conversation_changed(command: commands.ConversationChanged, draft: Draft) -> None:
    draft.put_progress(command.task_id, replace(draft.progress(command.task_id), conversation=command.conversation))


@rule.register
def _note_queued(command: commands.NoteQueued, draft: Draft) -> None:
    sign(draft, command.note_id, command.name, "queued")


@rule.register
def _note_delivered(command: commands.NoteDelivered, draft: Draft) -> None:
    agent = command.agent
    for note in queries.undelivered(draft.state, agent.name):
        if note.id == command.note_id:
            sign(draft, note.id, agent.name, "delivered")
            draft.emit("input:delivered", f"{agent.name}: has {note.id}", noteId=note.id, taskId=agent.task_id)
            draft.effects.append(Log(agent.name, f"-- has {note.id}: {one_line(note.text)}"))


@rule.register
def _tools_seen(command: commands.ToolsSeen, draft: Draft) -> None:
    tools = tuple(one_line(name, 80) for name in command.names[:_MOST_TOOLS])
    draft.state = replace(draft.state, agents=replace(draft.state.agents, tools=tools))


@rule.register
def _spent(command: commands.Spent, draft: Draft) -> None:
    agents = draft.state.agents
    draft.state = replace(draft.state, agents=replace(agents, usage=agents.usage + command.usage))
    if command.task_id:
        task = draft.tasks[command.task_id]
        draft.put(replace(task, usage=task.usage + command.usage))


@rule.register
def _limited(command: commands.ProviderLimited, draft: Draft) -> None:
    new = command.cooldown
    agents = draft.state.agents
    others = [each for each in agents.cooldowns if each.until > draft.now and each.provider is not new.provider]
    draft.state = replace(draft.state, agents=replace(agents, cooldowns=(*others, new)))
    draft.emit("provider:limited", command.message, provider=new.provider, until=new.until)


@rule.register
def _wait(command: commands.AgentsWait, draft: Draft) -> None:
    if isinstance(draft.state.life, Active):
        draft.state = replace(draft.state, life=Active(command.line))


def sign(draft: Draft, note_id: str, name: str, receipt: Literal["queued", "delivered"]) -> None:
    """Record how far a note has come toward one agent."""
    notes = [
        replace(note, receipts={**note.receipts, name: receipt}) if note.id == note_id else note
        for note in draft.state.notes
    ]
    draft.state = replace(draft.state, notes=tuple(notes))


def _emit(draft: Draft, type: AgentEventType, agent: commands.Agent, message: str) -> None:
    draft.emit(type, f"{agent.name}: {message}", role=agent.role, provider=agent.provider, taskId=agent.task_id)
