"""The small views: a dry run, the sessions, the machine's health and a patch."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from loki.contract.session import Session
from loki.contract.text import count, one_line, plain, some
from loki.views import words
from loki.views.document import GAP, Document, Line, Paragraph, Part, Span, Table, code, dim, joined, line, prose, when

if TYPE_CHECKING:
    from loki.contract.plan import Preview
    from loki.contract.replies import HealthResponse

_PATCH_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def preview(found: "Preview", options: str) -> Document:
    rows: list[list[Part]] = [
        [dim(str(number)), task.id, one_line(task.title), some(task.depends_on, 4), task.check and code(task.check)]
        for number, task in enumerate(found.tasks, 1)
    ]
    checks = joined([code(each) for each in found.checks], ", ")
    chain = found.longest_chain
    unnamed = "The planner may name some." if found.mode == "plan" else "None for the whole session."
    facts: dict[str, Part] = {
        "Tasks": "A planner will write them." if found.mode == "plan" else None,
        "Already done": count(found.already_done, "task") if found.already_done else None,
        "Longest chain": line(" → ".join(chain), dim(f" ({count(len(chain), 'task')})")) if len(chain) > 1 else None,
        "Setup": found.setup and code(found.setup),
        "Checks": line(checks, dim(f" (from {found.checks_from})")) if checks else unnamed,
        "Options": options and code(options),
    }
    return [
        Paragraph(prose(found.summary)),
        *(Paragraph(prose(notice), words.WARNING.mark) for notice in found.notices),
        *when(rows, GAP, Table("rlsss", rows, ("#", "TASK", "TITLE", "AFTER", "CHECK"))),
        GAP,
        Table("lw", [(dim(name), value) for name, value in facts.items() if value]),
        GAP,
        Paragraph(line(dim("A dry run: nothing was started or written."))),
    ]


def sessions(found: list[Session], everywhere: bool, prefix: str, width: int | None) -> Document:
    if prefix and not found:
        return [Paragraph(prose(f"No session's id begins with `{one_line(prefix)}`. `loki list --all` shows all."))]
    if not found:
        return [Paragraph(prose(f"No sessions{'' if everywhere else ' here'} yet. Run `loki start`."))]
    rows: list[list[Part]] = [
        [
            each.id,
            words.state(each.status),
            f"{each.completed_tasks}/{each.task_count}",
            words.clock(each.started_at),
            words.worked(each.spans),
            each.provider,
            words.spec_name(each),
            each.repository if everywhere and not width else None,
        ]
        for each in found
    ]
    # A path loses its start.
    places = [
        dim(one_line(each.repository[::-1], width - 12)[::-1]) if everywhere and width else None for each in found
    ]
    header = ("SESSION", "STATE", "TASKS", "STARTED", "TIME", "PROVIDER", "SPEC", "REPOSITORY")
    return [Table("llrlrlss", rows, header, remarks=places)]


def health(found: "HealthResponse") -> Document:
    rows: list[list[Part]] = []

    def add(name: str, ready: bool, detail: Line, fix: str | None) -> None:
        rows.append([(words.GOOD if ready else words.BAD).label(name), detail])
        rows.extend([[None, prose(fix, "dim")]] if fix else [])

    for each in found.details:
        add(
            each.provider,
            each.ready,
            joined([each.version, each.login, each.problem and prose(each.problem)]),
            each.fix,
        )
    for tool in found.tools:
        add(tool.name, tool.ready, prose(tool.detail), tool.fix)
    look = {"healthy": words.GOOD, "degraded": words.WARNING, "unhealthy": words.BAD}[found.status]
    active = found.active_session and f"session {found.active_session} is active"
    return [
        Paragraph(joined([look.label(found.status), f"Loki {found.version}", active])),
        GAP,
        Table("lw", rows, depth=1),
    ]


def patch(text: str) -> Iterator[Line]:
    in_header = False
    for each in plain(text).removesuffix("\n").split("\n"):
        in_header = each.startswith("diff ") or (in_header and not each.startswith("@@"))
        yield [Span(each, "bold" if in_header else _PATCH_STYLES.get(each[:1], ""))]
