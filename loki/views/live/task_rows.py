"""The live view's table of tasks, fitted to the rows that it may have."""

from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from loki.contract.session import Overview, Task
from loki.contract.status import TaskStatus
from loki.contract.text import one_line
from loki.views import dashboard, tasks, words
from loki.views.document import CUT, LEFT, RIGHT, Part, Span, Table, dim, line
from loki.views.layout import Row, lay_out, styled
from loki.views.names import short_ids

FEW_OTHERS = 4
"""The rows that tasks which are not urgent get, before anything less needed gets one."""

_WIDE = 110  # from here on, a task's title and its activity fit side by side
_NARROW = 70
_FIGURES_WIDTH = 40
_PADDED_HEADER = ("  TASK", "STATE      ", "TRY", "  TIME", " COST")  # so that no column jumps
_TIGHT_HEADER = ("  TASK", "STATE", "#", "TIME", "COST")
_FIGURE_COLUMNS = (LEFT, LEFT, RIGHT, RIGHT, RIGHT)


def count_urgent(all_tasks: list[Task]) -> int:
    return sum(words.standing(task) in dashboard.URGENT for task in all_tasks)


def task_rows(overview: Overview, selected: str | None, width: int, room: int) -> list[Row]:
    all_tasks = overview.tasks
    if not all_tasks or room < 2:
        return []
    is_wide = width >= _WIDE
    running = sum(task.status is TaskStatus.RUNNING for task in all_tasks)
    wanted = min(len(all_tasks), count_urgent(all_tasks) + FEW_OTHERS)
    fit = room - 1  # the header
    has_second_lines = not is_wide and wanted + running <= fit
    if has_second_lines:
        fit -= running
    if fit < len(all_tasks):
        fit = max(fit - 1, 1)  # the line that counts the others
    shown, others = _choose(all_tasks, selected, fit)

    name_width = min(max(len(task.id) for task in all_tasks), width // 5)
    longest_title = max(len(task.title) for task in shown)
    shape = _Shape(
        selected=selected,
        names=short_ids(all_tasks, name_width),
        name_width=name_width,
        title_width=min(longest_title, (width - name_width - _FIGURES_WIDTH) // 2),
        with_cost=tasks.any_priced(all_tasks),
        max_attempts=overview.status.max_attempts,
        header=_PADDED_HEADER if width > _NARROW else _TIGHT_HEADER,
    )
    table = shape.wide_table(shown) if is_wide else shape.narrow_table(shown, has_second_lines)
    rows = lay_out([table], width)
    if len(shown) < len(all_tasks):
        rows.append(styled(line("  ", others)))
    return rows


def _choose(all_tasks: list[Task], selected: str | None, fit: int) -> tuple[list[Task], Span]:
    """Return the tasks to show, and a word on the others. A selected task is shown amid its neighbours in the plan."""
    ids = [task.id for task in all_tasks]
    if selected not in ids:
        shown, hidden = dashboard.choose(all_tasks, fit)
        return shown, dashboard.more(hidden)
    above = max(min(ids.index(selected) - fit // 2, len(ids) - fit), 0)
    below = len(ids) - above - fit
    return all_tasks[above : above + fit], dim(f"… {above} above, {below} below; Esc: the overview")


@dataclass
class _Shape:
    """What the rows of one table have in common."""

    selected: str | None
    names: dict[str, str]
    name_width: int
    title_width: int
    with_cost: bool
    max_attempts: int
    header: tuple[str, ...]

    def wide_table(self, shown: list[Task]) -> Table:
        """Make a table with a column for the title, and one for what the task does now."""
        rows = []
        for task in shown:
            title = _title(task, _exactly(task.title, self.title_width))
            rows.append([*self._first_cells(task), title, words.doing(task) or " "])
        return Table([*_FIGURE_COLUMNS, LEFT, CUT], rows, (*self.header, "TITLE", "NOW"))

    def narrow_table(self, shown: list[Task], has_second_lines: bool) -> Table:
        """Make a table in which what a task does goes under its title, or else takes the title's place."""
        rows = []
        remarks: list[Part] = []
        for task in shown:
            what = _title(task, one_line(task.title))
            remark = None
            if task.status is TaskStatus.RUNNING and has_second_lines:
                remark = words.doing(task)
            elif task.status in (TaskStatus.RUNNING, TaskStatus.FAILED):
                what = words.doing(task) or what
            rows.append([*self._first_cells(task), what])
            remarks.append(remark)
        return Table([*_FIGURE_COLUMNS, CUT], rows, (*self.header, "WHAT"), remarks=remarks)

    def _first_cells(self, task: Task) -> list[Part]:
        """Return the name and the figures. A space keeps an empty column, which would make the others jump later."""
        name = _exactly(self.names[task.id], self.name_width)
        if task.id == self.selected:
            marked = line("▸ ", Span(name, "reverse"))
        else:
            marked = line("  ", Span(name, "bold" if task.status is TaskStatus.RUNNING else ""))
        figures = tasks.figures(task, self.with_cost, self.max_attempts)
        cost = (figures.cost or " ") if self.with_cost else None
        return [marked, figures.state, figures.tries or " ", figures.time or " ", cost]


def _title(task: Task, text: str) -> Span:
    if task.status in (TaskStatus.RUNNING, TaskStatus.FAILED):
        return Span(text)
    return dim(text)


def _exactly(text: str, width: int) -> str:
    """Pad or cut the text to the width."""
    text = one_line(text)
    if cell_len(text) <= width:
        return set_cell_size(text, width)
    return set_cell_size(text, max(width - 1, 0)) + "…"
