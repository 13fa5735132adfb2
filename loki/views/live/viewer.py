"""The state of the live view, apart from the session's own."""

from dataclasses import dataclass, field
from typing import NamedTuple

from loki.views.document import Document


class Hint(NamedTuple):
    """A key, and what it does."""

    key: str
    does: str


class Question(NamedTuple):
    """A line of text that the user is typing."""

    label: str
    before_cursor: str
    after_cursor: str


@dataclass
class Pane:
    """What the second pane shows."""

    tabs: list[str]
    tab: str
    task_id: str | None
    """The task that the content is about, or None if it is about the whole session."""
    content: Document
    from_end: bool = False
    """Whether the pane opens on the end of its content, as a log does."""
    scrolled: int = 0
    """The number of blocks by which the pane is scrolled away from where it opens."""


@dataclass
class Viewer:
    """What the person at the terminal has done to the view."""

    has_keys: bool = True
    hints: list[Hint] = field(default_factory=list)
    """The keys for the footer, the most useful first. The last one stays, however narrow the window is."""
    help: list[Hint] | None = None
    """Every key, while the help is open."""
    notices: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    """The agents' latest steps, with `--verbose`."""
    selected: str | None = None
    pane: Pane | None = None
    zoomed: bool = False
    """Whether the pane fills the window."""
    typing: Question | None = None
    confirming: str | None = None
    """A question that waits for a yes or a no."""
    message: str | None = None
