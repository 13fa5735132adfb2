"""Builds prompts from the files in `prompts/` and from the conversation.

What all of a session's prompts share comes first, so that provider caches hit.
"""

from functools import cache
from pathlib import Path
from string import Template

from loki.contract.session import Note
from loki.contract.text import clip, one_line
from loki.engine.records.facts import PLANNER
from loki.engine.records.memory import Memory
from loki.store.state import TaskRecord

WORKER_SPEC_CHARS = 40_000
READER_SPEC_CHARS = 300_000
_DEPENDENCY_CHARS = 8000


@cache
def _text(name: str) -> Template:
    return Template((Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip())


def template(name: str, /, **values: str) -> str:
    return _text(name).substitute(values)


def join(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def block(tag: str, text: str | None) -> str:
    """Text between tags that it cannot close."""
    inner = (text or "").strip("\n").replace(f"</{tag}>", f"<\\/{tag}>")
    return f"<{tag}>\n{inner}\n</{tag}>" if inner.strip() else ""


def bullets(items: list[str]) -> str:
    return "\n".join("- " + item.replace("\n", "\n  ") for item in items)


def worker(memory: Memory, task: TaskRecord | None) -> str:
    """With no task, what the agent of a follow-up would be told."""
    shared = join(template("worker"), spec(memory, WORKER_SPEC_CHARS), session_checks(memory), requests(memory, task))
    if not task:
        return join(shared, guidance(memory, memory.notes_for("")), earlier_work(memory, []))
    own_words = task.progress.origin in ("spec", "request")  # the others quote a check or an agent
    reveal = memory.secrets.reveal if own_words else str
    text = join(
        f"Task {task.id}: {reveal(task.title)}",
        reveal(task.description),
        task.check and f"Its own check, which must pass: {memory.secrets.reveal(task.check)}",
        template("test_first") if task.progress.lands_with_next else None,
        template("inherited") if task.progress.inherited_tree else None,
    )
    return join(
        shared,
        guidance(memory, memory.notes_for(task.id)),
        earlier_work(memory, task.depends_on),
        block("task", text),
    )


def planner(memory: Memory) -> str:
    wanted = memory.state.to_plan
    details = wanted == "replan"
    tasks = [
        f"{task.id} ({task.status}): {task.title}\n{task.description}"
        if details
        else f"{task.id}: {one_line(task.title, 80)}"
        for task in memory.state.tasks
        if not task.progress.archived or details
    ]
    return join(
        template("planner"),
        spec(memory, READER_SPEC_CHARS),
        session_checks(memory),
        requests(memory),
        guidance(memory, memory.notes_for(PLANNER)),
        earlier_work(memory, []),
        block("existing_tasks", bullets(tasks)),
        {"request": template("plan_request"), "replan": template("replan")}.get(wanted or ""),
    )


def spec(memory: Memory, limit: int) -> str:
    text = next((each.text for each in reversed(memory.conversation.from_user) if each.kind == "spec"), "")
    if len(text) > limit:
        text = join(text[:limit], template("long_spec", path=str(memory.files.spec)))
    return block("spec", memory.secrets.reveal(text))


def session_checks(memory: Memory) -> str:
    state = memory.state
    lines = [f"Setup, which Loki runs for you: {state.setup.command}"] if state.setup else []
    for check in state.checks or []:
        caveat = {
            "no-regressions": " (some tests failed before; add no failure)",
            "not-yet": " (has not passed yet)",
        }
        lines.append(f"Check: {check.command}{caveat.get(check.gate, '')}")
    return block("checks", memory.secrets.reveal(bullets(lines)))


def requests(memory: Memory, task: TaskRecord | None = None) -> str:
    """The user's follow-ups, less the one that is the task itself."""
    asked = [each for each in memory.conversation.from_user if each.kind == "request"]
    texts = [memory.secrets.reveal(each.text) for each in asked if not task or each.task_id != task.id]
    return block("follow_up_requests", bullets(texts))


def guidance(memory: Memory, notes: list[Note]) -> str:
    entries = memory.guidance()
    return block("guidance", bullets([memory.secrets.reveal(entries[note.id].text) for note in notes]))


def earlier_work(memory: Memory, depends_on: list[str]) -> str:
    """What landed tasks have left for later ones: a bounded amount, whatever their number."""
    conversation = memory.conversation
    direct = [id for id in depends_on if id in conversation.notes_of][-16:]
    older = [each for each in (*conversation.summaries, *conversation.recent) if each.task_id not in direct]
    room = _DEPENDENCY_CHARS // max(len(direct), 1)
    return join(
        block("dependency_notes", bullets([f"{id}: {clip(conversation.notes_of[id], room)}" for id in direct])),
        block("earlier_work", bullets([f"{each.task_id}: {each.text}" for each in older])),
    )


def new_guidance(memory: Memory, notes: list[Note]) -> str:
    return template("guidance", guidance=guidance(memory, notes)) if notes else ""


def follow_up(memory: Memory, notes: list[Note], feedback: str | None) -> str:
    """For an agent that remembers its job."""
    return join(feedback, new_guidance(memory, notes)) or template("interrupted")


def interrupted(feedback: str | None) -> str:
    reminder = template("interrupted")
    return feedback if feedback and feedback.endswith(reminder) else join(feedback, reminder)
