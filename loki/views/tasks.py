"""Tasks: a list of them, and one in full."""

import re
from collections.abc import Sequence
from shlex import quote

from loki.contract.session import Attempt, Task
from loki.contract.status import TaskStatus
from loki.contract.text import one_line
from loki.views import words
from loki.views.document import Document, Paragraph, Part, Span, Table, Verbatim, code, dim, joined, line, section, when

_ROOMY = 64  # columns beside the ids
_ON_A_SESSION = re.compile(r"loki (?!start|plan|demo)")
_OUTCOMES = {
    "landed": words.GOOD.label("landed"),
    "check-failed": words.BAD.label("a check failed"),
    "conflict": words.WARNING.label("merge conflict"),
    "no-change": words.BAD.label("changed nothing"),
    "not-needed": words.GOOD.label("no change needed"),
    "sent-back": words.WARNING.label("sent back"),
    "held": words.IDLE.label("passed on to the next task"),
    "agent-failed": words.BAD.label("the agent failed"),
}


def any_priced(tasks: Sequence[Task]) -> bool:
    return any(words.cost(task.usage) != "?" for task in tasks)


def figures(task: Task, priced: bool) -> list[Part]:
    """Its state, attempt, time and cost."""
    tries = Span(str(task.attempts), "yellow" * (task.attempts > 1)) if task.attempts else None
    spent = words.cost(task.usage) if task.attempts and priced else None
    return [words.task_state(task), tries, words.worked(task.spans), dim(spent) if spent == "?" else spent]


def table(tasks: Sequence[Task], width: int | None, depth: int = 0) -> Table:
    """An id is there to be typed, so the title gives way. In a narrow window the commits do too."""
    names, priced = words.task_names(tasks, width), any_priced(tasks)
    roomy = not width or width - max(map(len, names.values()), default=0) >= _ROOMY
    rows: list[list[Part]] = []
    for task in tasks:
        commit = task.commit and dim(task.commit[:7])
        rows.append([names[task.id], *figures(task, priced), commit if roomy else None, one_line(task.title)])
    remarks = [words.doing(task) if task.question or task.activity or task.error else None for task in tasks]
    header = ("TASK", "STATE", "TRY", "TIME", "COST", "COMMIT", "TITLE")
    return Table("llrrrls", rows, header, depth, remarks=remarks)


def listing(tasks: list[Task], width: int | None) -> Document:
    return [table(tasks, width) if tasks else Paragraph(line("No tasks."))]


def detail(task: Task, named: str | None) -> Document:
    facts: dict[str, Part] = {
        "State": joined([words.task_state(task), task.activity]),
        "Depends on": ", ".join(task.depends_on),
        "Check": task.check and code(task.check),
        "Agent": task.agent or task.provider,
        "Started": joined([words.clock(task.started_at), words.worked(task.spans)]) if task.started_at else None,
        "Spent": joined(words.spending(task.usage)) if task.attempts else None,
        "Commit": task.commit and code(task.commit),
        "Weakened": Span("; ".join(task.flags), "yellow") if task.flags else None,
    }
    attempts = [
        block for attempt, spans in words.attempts(task) for block in _attempt(task, attempt, words.worked(spans))
    ]
    is_new = all(task.error != attempt.detail for attempt in task.history)
    return [
        Paragraph(line(Span(task.id, "bold"), "  ", task.title)),
        Table("lw", [(dim(name), value) for name, value in facts.items() if value], depth=1),
        *_text("Description", task.description),
        *section("Attempts", attempts),
        *_text("The agent's last message", task.output),
        *_text("Question", task.question),
        *_text(
            f"Why it {'was skipped' if task.status is TaskStatus.SKIPPED else 'failed'}", task.error if is_new else None
        ),
        *section("Next", _next(task, named)),
    ]


def _text(title: str, text: str | None) -> Document:
    return section(title, [Verbatim(text)] if text and text.strip() else [])


def _attempt(task: Task, attempt: Attempt, time: str) -> Document:
    is_live = task.status is TaskStatus.RUNNING and attempt is task.history[-1] and not attempt.ended_at
    undecided = words.task_state(task) if is_live else words.IDLE.label("unfinished")
    facts = [
        _OUTCOMES[attempt.outcome] if attempt.outcome else undecided,
        attempt.provider,
        time,
        f"a prompt of {attempt.prompt_chars:,} characters" if attempt.prompt_chars else None,
    ]
    return [
        Paragraph(joined(facts), Span(f"{attempt.number}."), 1),
        *when(attempt.detail, Verbatim(attempt.detail or "", 3)),
    ]


def _next(task: Task, named: str | None) -> Document:
    name, ref = quote(task.id), quote(task.work_ref or "")
    steps = [(f'loki inject --task {name} "..."', "answer it")] * bool(task.question)
    steps += [(f"loki retry {name}", "try again"), (f"loki skip {name}", "drop it")] * (
        task.status is TaskStatus.FAILED
    )
    if task.commit:
        steps.append((f"git show {task.commit[:12]}", "its change"))
    elif task.work_ref:
        steps += [(f"git show {ref}", "see its unlanded work"), (f"git cherry-pick {ref}", "take that work")]
    steps += [(f"loki logs {name}", "all its output")] * bool(task.attempts)
    return commands(steps, named)


def commands(steps: Sequence[tuple[str, str]], named: str | None) -> Document:
    """Never wrapped or cut, so that each can be copied. A session that the user has `named` may not be the latest."""
    steps = [(command + f" -s {named}" * bool(named and _ON_A_SESSION.match(command)), why) for command, why in steps]
    width = max((len(command) for command, why in steps if why), default=0)
    return when(steps, Verbatim("\n".join(f"{command:{width}}  # {why}" if why else command for command, why in steps)))
