"""The views of tasks: a table of them, and one in full."""

from collections.abc import Sequence
from typing import NamedTuple

from loki.contract.session import Attempt, Task
from loki.contract.status import TaskStatus
from loki.contract.text import command_line, one_line
from loki.views import words
from loki.views.commands import Suggestion, answer_command, suggestions
from loki.views.document import (
    CUT,
    LEFT,
    RIGHT,
    Document,
    Paragraph,
    Part,
    Span,
    Table,
    Verbatim,
    bold,
    code,
    dim,
    facts,
    joined,
    line,
    section,
)
from loki.views.names import task_names

_ROOM_FOR_COMMITS = 64  # columns beside the ids
_HEADER = ("TASK", "STATE", "TRY", "TIME", "COST", "COMMIT", "TITLE")
_COLUMNS = (LEFT, LEFT, RIGHT, RIGHT, RIGHT, LEFT, CUT)
_OUTCOMES = {
    "landed": words.GOOD.label("landed"),
    "check-failed": words.BAD.label("a check failed"),
    "conflict": words.WARNING.label("merge conflict"),
    "no-change": words.BAD.label("changed nothing"),
    "not-needed": words.GOOD.label("no change needed"),
    "sent-back": words.WARNING.label("sent back"),
    "held": words.IDLE.label("passed on to the next task"),
    "agent-failed": words.BAD.label("the agent failed"),
    "not-done": words.WARNING.label("not done yet"),
    "broke": words.BAD.label("Loki could not go on with it"),
}


class Figures(NamedTuple):
    """The cells that every table of tasks has."""

    state: Span
    tries: Span | None
    time: str
    cost: Span | None


def any_priced(tasks: Sequence[Task]) -> bool:
    return any(words.cost(task.usage) != words.UNKNOWN_COST for task in tasks)


def figures(task: Task, with_cost: bool, max_attempts: int | None = None) -> Figures:
    cost = None
    has_spent = task.agent or task.usage.tokens or task.usage.cost_usd  # an undo may need no agent
    if has_spent and with_cost:
        text = words.cost(task.usage)
        cost = dim(text) if text == words.UNKNOWN_COST else Span(text)
    return Figures(words.task_state(task), _tries(task, max_attempts), words.worked(task.spans), cost)


def _tries(task: Task, max_attempts: int | None) -> Span | None:
    """Show the attempts that count toward the limit and, while the task runs, the limit too."""
    counted = task.counted_attempts
    if not counted:
        return None
    text = str(counted)
    if max_attempts and task.status is TaskStatus.RUNNING:
        text += f"/{max(max_attempts, counted)}"  # a resume may have lowered the limit during this attempt
    return Span(text, "yellow" if counted > 1 else "")


def table(tasks: Sequence[Task], width: int | None, depth: int = 0) -> Table:
    """Make a row for each task. An id is there to be typed, so the titles give way first, and then the commits."""
    names = task_names(tasks, width)
    with_cost = any_priced(tasks)
    longest_name = max(map(len, names.values()), default=0)
    with_commits = not width or width - longest_name >= _ROOM_FOR_COMMITS
    rows: list[list[Part]] = []
    remarks: list[Part] = []
    for task in tasks:
        commit = dim(task.commit[:7]) if task.commit and with_commits else None
        rows.append([names[task.id], *figures(task, with_cost), commit, one_line(task.title)])
        has_news = task.question or task.activity or task.error
        remarks.append(words.doing(task) if has_news else None)
    return Table(_COLUMNS, rows, _HEADER, depth, remarks=remarks)


def listing(tasks: list[Task], width: int | None) -> Document:
    if not tasks:
        return [Paragraph(line("No tasks."))]
    return [table(tasks, width)]


def detail(task: Task, named_session: str | None) -> Document:
    document: Document = [Paragraph(line(bold(task.id), "  ", task.title)), _facts(task)]
    document += _text_section("Description", task.description)
    document += section("Attempts", _attempts(task))
    document += _text_section("The agent's last message", task.output)
    document += _text_section("Question", task.question)
    if all(task.error != attempt.detail for attempt in task.history):
        title = "Why it was skipped" if task.status is TaskStatus.SKIPPED else "Why it failed"
        document += _text_section(title, task.error)
    document += section("Next", suggestions(_next_steps(task), named_session))
    return document


def _facts(task: Task) -> Table:
    values: dict[str, Part] = {
        "State": joined([words.task_state(task), task.activity]),
        "Depends on": ", ".join(task.depends_on),
        "Check": task.check and code(task.check),
        "Agent": task.agent or task.provider,
        "Node": task.node,
    }
    if task.started_at:
        values["Started"] = joined([words.clock(task.started_at), words.worked(task.spans)])
    if task.attempts:
        values["Spent"] = joined(words.spending(task.usage))
    if task.commit:
        values["Commit"] = code(task.commit)
    if task.flags:
        values["Weakened"] = Span("; ".join(task.flags), "yellow")
    return facts(values, depth=1)


def _text_section(title: str, text: str | None) -> Document:
    if not text or not text.strip():
        return []
    return section(title, [Verbatim(text)])


def _attempts(task: Task) -> Document:
    document: Document = []
    for attempt, spans in words.attempts(task):
        parts: list[Part] = [outcome(task, attempt), attempt.provider, words.worked(spans)]
        if attempt.prompt_chars:
            parts.append(f"a prompt of {attempt.prompt_chars:,} characters")
        document.append(Paragraph(joined(parts), Span(f"{attempt.number}."), 1))
        if attempt.detail:
            document.append(Verbatim(attempt.detail, 3))
    return document


def outcome(task: Task, attempt: Attempt) -> Span:
    """Say how one of a task's attempts ended, or that it has not."""
    if attempt.outcome:
        return _OUTCOMES[attempt.outcome]
    if task.status is TaskStatus.RUNNING and attempt is task.history[-1] and not attempt.ended_at:
        return words.task_state(task)
    return words.IDLE.label("unfinished")


def _next_steps(task: Task) -> list[Suggestion]:
    steps = []
    if task.question:
        steps.append(Suggestion(answer_command(task.id), "answer it"))
    if task.status is TaskStatus.FAILED:
        steps.append(Suggestion(command_line("loki", "retry", task.id), "try again"))
        steps.append(Suggestion(command_line("loki", "skip", task.id), "drop it"))
    if task.commit:
        steps.append(Suggestion(command_line("loki", "diff", task.id), "its change"))
    elif task.work_ref:
        steps.append(Suggestion(command_line("git", "show", task.work_ref), "see its unlanded work"))
        steps.append(Suggestion(command_line("git", "cherry-pick", task.work_ref), "take that work"))
    if task.attempts:
        steps.append(Suggestion(command_line("loki", "logs", task.id), "all its output"))
    return steps
