"""What the readers of all formats have in common."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loki.contract.plan import TaskFile
from loki.contract.text import one_line, plain, some
from loki.spec.source import Fault

MAX_DEPENDENCIES = 250_000

Section = tuple[tuple[int, str], ...]
"""The headings above a place in a Markdown file, each with its line."""


@dataclass(eq=False)
class Item:
    """A top-level entry of a list, finished or not."""

    id: str
    title: str
    body: str
    done: bool
    line: Callable[[], int | None]
    needs: list[str] = field(default_factory=list)
    """The ids that the author says it depends on."""
    priority: int = 0
    beside: Hashable = None
    """Neighbours that have the same value here, other than None, may run side by side."""
    files: Sequence[str] = ()
    after: list[str] = field(default_factory=list)
    """Neighbours that it must not run beside."""
    section: Section = ()
    lead: str = ""
    """The prose that introduces it."""
    context: str = ""
    steps: Sequence[bool] = ()
    """For each of its subtasks, whether that is finished."""
    cancelled: bool = False

    @property
    def open(self) -> bool:
        return not self.done and not self.cancelled


@dataclass
class Listing:
    """A list as its reader found it."""

    kind: str
    items: list[Item]
    ordered: bool
    """Whether the order of `items` binds, or only their dependencies."""
    background: str
    notices: list[str]
    tagged: bool = False
    scheduled: bool = False
    """The author has numbered the groups or waves, so their order is stated. An item in none only implies its place."""


@dataclass
class Imported:
    """A list as tasks that can run."""

    kind: str
    plan: TaskFile
    background: str
    done: int = 0
    notices: list[str] = field(default_factory=list)
    tagged: bool = False
    spec_paths: list[Path] = field(default_factory=list)
    """The files and folders that a task file names as its spec."""
    implied: dict[str, list[str]] = field(default_factory=dict)
    """`contract.plan.Reading` describes this and `closers`."""
    closers: dict[str, str] = field(default_factory=dict)


class Allowance:
    """Counts dependencies against their limit: ranges and finished items can turn a few words into millions."""

    def __init__(self) -> None:
        self._left = MAX_DEPENDENCIES

    def spend(self, dependencies: int) -> None:
        self._left -= dependencies
        if self._left < 0:
            raise Fault(f"it states more than the limit of {MAX_DEPENDENCIES:,} dependencies", next_step="Split it.")


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def named(what: str, names: list[str]) -> list[str]:
    """A notice that lists the names, or no notice if there are none."""
    return [f"{what}: {some(names)}."] if names else []


def headline(text: str, limit: int = 200) -> tuple[str, str]:
    """A title of one line, and all that it leaves unsaid."""
    text = plain(text).strip()
    first, _, rest = text.partition("\n")
    title = one_line(first, limit)
    if title != " ".join(first.split()):  # the title is cut short
        return title, text
    return title, rest.strip("\n")


def fill_ids(given: Sequence[str | None]) -> list[str]:
    """An entry without an id gets its position. Finished entries count, so ticking one changes no id."""
    taken = set(given)
    ids = []
    for position, id in enumerate(given, 1):
        if not id:
            id = str(position)
            while id in taken:
                id = f"task-{id}"
        ids.append(id)
    return ids


def finished_line(item: Item) -> str:
    return f"- [x] {item.id} {one_line(item.title, 120)}"
