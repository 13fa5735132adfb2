"""The small views: a dry run, the sessions, the machine's health and a patch."""

from collections.abc import Iterable, Iterator

from loki.contract.plan import Preview
from loki.contract.replies import HealthResponse, NodeHealth, ProviderHealth, ToolHealth
from loki.contract.session import Session
from loki.contract.text import count, one_line, plain, some
from loki.views import words
from loki.views.document import (
    CUT,
    GAP,
    LEFT,
    RIGHT,
    WRAP,
    Document,
    Line,
    Paragraph,
    Part,
    Span,
    Table,
    bold,
    code,
    dim,
    facts,
    joined,
    line,
    prose,
)

_HEALTH_LOOKS = {"healthy": words.GOOD, "degraded": words.WARNING, "unhealthy": words.BAD}
_PATCH_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def preview(found: Preview, options: str) -> Document:
    """Show what a dry run found. `options` are the user's flags, as they are typed."""
    document: Document = [Paragraph(prose(found.summary))]
    document += [Paragraph(prose(notice), words.WARNING.mark) for notice in found.notices]
    if found.tasks:
        document += [GAP, _planned_tasks(found)]
    document += [GAP, _preview_facts(found, options)]
    document += [GAP, Paragraph(line(dim("A dry run: nothing was started or written.")))]
    return document


def _planned_tasks(found: Preview) -> Table:
    rows: list[list[Part]] = []
    for number, task in enumerate(found.tasks, 1):
        check = code(task.check) if task.check else None
        rows.append([dim(str(number)), task.id, one_line(task.title), some(task.depends_on, 4), check])
    return Table([RIGHT, LEFT, CUT, CUT, CUT], rows, ("#", "TASK", "TITLE", "AFTER", "CHECK"))


def _preview_facts(found: Preview, options: str) -> Table:
    values: dict[str, Part] = {}
    if found.mode == "plan":
        values["Tasks"] = "A planner will write them."
    if found.already_done:
        values["Already done"] = count(found.already_done, "task")
    chain = found.longest_chain
    if len(chain) > 1:
        values["Longest chain"] = line(" → ".join(chain), dim(f" ({count(len(chain), 'task')})"))
    if found.setup:
        values["Setup"] = code(found.setup)
    if found.checks:
        checks = joined([code(check) for check in found.checks], ", ")
        values["Checks"] = line(checks, dim(f" (from {found.checks_from})"))
    elif found.mode == "plan":
        values["Checks"] = "The planner may name some."
    else:
        values["Checks"] = "None for the whole session."
    if options:
        values["Options"] = code(options)
    return facts(values)


def sessions(found: list[Session], everywhere: bool, prefix: str, width: int | None) -> Document:
    """List sessions. With `everywhere`, each has its repository: in a column for a pipe, or else under its row."""
    if not found:
        return [Paragraph(prose(_no_sessions(everywhere, prefix)))]
    rows: list[list[Part]] = []
    remarks: list[Part] = []
    for session in found:
        rows.append(
            [
                session.id,
                words.state(session.status),
                f"{session.completed_tasks}/{session.task_count}",
                words.clock(session.started_at),
                words.worked(session.spans),
                session.provider,
                _subject(session),
                session.repository if everywhere and not width else None,
            ]
        )
        if everywhere and width:
            remarks.append(dim(_end_of_path(session.repository, width - 12)))
    header = ("SESSION", "STATE", "TASKS", "STARTED", "TIME", "PROVIDER", "SPEC", "REPOSITORY")
    return [Table([LEFT, LEFT, RIGHT, LEFT, RIGHT, LEFT, CUT, CUT], rows, header, remarks=remarks)]


def numbered_sessions(choices: list[Session]) -> Document:
    """List the sessions from which the user is to pick one."""
    rows: list[list[Part]] = []
    for number, session in enumerate(choices, 1):
        landed = f"{session.completed_tasks}/{session.task_count}"
        began = words.clock(session.started_at)
        rows.append([bold(str(number)), session.id, words.state(session.status), landed, began, _subject(session)])
    header = ("#", "SESSION", "STATE", "TASKS", "STARTED", "WORK")
    return [Table([RIGHT, LEFT, LEFT, RIGHT, LEFT, CUT], rows, header)]


def _subject(session: Session) -> str:
    return words.spec_name(session) or one_line(session.first_task or "")


def _no_sessions(everywhere: bool, prefix: str) -> str:
    if prefix:
        return f"No session's id begins with `{one_line(prefix)}`. `loki list --all` shows all."
    if everywhere:
        return "No sessions yet. Run `loki start`."
    return "No sessions here yet. Run `loki start`."


def _end_of_path(path: str, limit: int) -> str:
    if len(path) <= limit:
        return path
    return "…" + path[len(path) - limit + 1 :]


def health(found: HealthResponse) -> Document:
    title: list[Part] = [_HEALTH_LOOKS[found.status].label(found.status), f"Loki {found.version}"]
    if found.active_session:
        title.append(f"session {found.active_session} is active")
    document: Document = [Paragraph(joined(title)), GAP, _equipment(found.details, found.tools)]
    for node in found.nodes or []:
        document += [GAP, *_node(node)]
    if found.nodes == []:
        document += [GAP, Paragraph(prose("The cluster has no node with a CPU. Add one with `ray start`."))]
    return document


def _node(node: NodeHealth) -> Document:
    look = words.GOOD if node.ready else words.BAD
    room = f"{node.free_seats} of {count(node.seats, 'seat')} free"
    version = node.version and f"Loki {node.version}"
    document: Document = [Paragraph(joined([look.label(f"node {node.name}"), version, room]))]
    if node.problem:
        document.append(Paragraph(prose(f"It is left out. {node.problem} {node.fix or ''}".strip()), depth=1))
    if node.tools:
        document.append(_equipment(node.providers, node.tools))
    return document


def _equipment(providers: list[ProviderHealth], tools: list[ToolHealth]) -> Table:
    rows: list[list[Part]] = []
    for provider in providers:
        detail = joined([provider.version, provider.login, provider.problem and prose(provider.problem)])
        rows += _health_rows(provider.provider, provider.ready, detail, provider.fix)
        rows += [[None, prose(notice, "dim")] for notice in provider.notices]
    for tool in tools:
        rows += _health_rows(tool.name, tool.ready, prose(tool.detail), tool.fix)
    return Table([LEFT, WRAP], rows, depth=1)


def _health_rows(name: str, ready: bool, detail: Line, fix: str | None) -> list[list[Part]]:
    look = words.GOOD if ready else words.BAD
    rows: list[list[Part]] = [[look.label(name), detail]]
    if fix:
        rows.append([None, prose(fix, "dim")])
    return rows


def patch(lines: Iterable[str]) -> Iterator[Span]:
    """Colour the lines of a patch, and drop the escape codes that the changed files hold."""
    in_header = False
    for text in map(plain, lines):
        if text.startswith("diff "):
            in_header = True
        elif text.startswith("@@"):
            in_header = False
        yield bold(text) if in_header else Span(text, _PATCH_STYLES.get(text[:1], ""))
