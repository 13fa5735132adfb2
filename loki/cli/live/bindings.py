"""The keys of the live view while a session runs."""

from collections.abc import Callable
from functools import partial

from prompt_toolkit.keys import Keys

from loki.cli.live import keymap
from loki.cli.live.controls import Controls
from loki.cli.live.keymap import Binding
from loki.cli.live.tabs import DIFF, FAILURE, LOG, REQUIREMENTS
from loki.client import Client
from loki.contract.replies import ActionResponse
from loki.contract.status import TaskStatus

Action = Callable[[Controls], None]
Condition = Callable[[Controls], bool]


def on_task(operation: Callable[[Client, str, str], ActionResponse], verb: str = "", question: str = "") -> Action:
    """Make an action that calls the client with the selected task's id and the session's.

    With a `question`, in which `{}` stands for the task, the user must first confirm the `verb`.
    """

    def action(view: Controls) -> None:
        assert view.selected
        call = partial(view.call, partial(operation, view.client, view.selected, view.session_id))
        if question:
            view.confirm(question.format(view.name_of(view.selected)), verb, call)
        else:
            call()

    return action


def task_is(*statuses: TaskStatus) -> Condition:
    """Make the condition that a task with one of the statuses is selected."""
    return lambda view: view.task is not None and view.task.status in statuses


BINDINGS: tuple[Binding[Controls], ...] = (
    Binding(
        {"a": Controls.write_answer},
        label="a",
        help="Answer the question of a task.",
        hint="answer",
        when=lambda view: bool(view.asking),
        otherwise="No task has a question.",
    ),
    Binding(
        {"r": on_task(Client.retry)},
        label="r",
        help="Retry the selected task, with a fresh set of attempts.",
        hint="retry",
        when=task_is(TaskStatus.FAILED, TaskStatus.SKIPPED),
        otherwise="First select a task that has failed or was skipped.",
    ),
    Binding(
        {"x": on_task(Client.skip, "skip", "Skip {}? What depends on it goes on.")},
        label="x",
        help="Skip the selected task, after a `y`.",
        hint="skip",
        when=task_is(TaskStatus.PENDING, TaskStatus.QUEUED, TaskStatus.RUNNING, TaskStatus.FAILED),
        otherwise="First select a task that is open or has failed.",
    ),
    Binding(
        {"u": Controls.undo},
        label="u",
        help="Take the selected task's commit out again, after a `y`.",
        hint="undo",
        when=lambda view: task_is(TaskStatus.COMPLETED)(view) and not (view.task and view.task.undone_by),
        otherwise="First select a task that has landed.",
    ),
    Binding(
        {"A": Controls.accept},
        label="A",
        help="Vouch for a requirement, or for a task's refused work.",
    ),
    Binding(
        {"!": Controls.open_shell},
        label="!",
        help="A shell in the selected task's files, or else in the result.",
    ),
    Binding(
        {"t": Controls.attach},
        label="t",
        help="Take over the selected task's conversation, in its CLI.",
        hint="attach",
        when=lambda view: view.can_attach,
        otherwise="First select a task that has begun and has not landed.",
    ),
    Binding(
        {"i": Controls.write_note},
        label="i",
        help="A note for all agents: those at work, and every later one.",
        hint="inject",
    ),
    Binding(
        {"p": Controls.pause_or_resume},
        label="p",
        help="Freeze every agent and check, or let them go on.",
        hint=lambda view: "resume" if view.is_paused else "pause",
    ),
    Binding(
        {"s": Controls.stop},
        label="s",
        help="Stop the session, after a `y`. All work is kept.",
        hint="stop",
    ),
    Binding(
        {"d": Controls.detach, "q": Controls.detach},
        label="d, q",
        help="Leave this view. The session goes on.",
        hint="detach",
    ),
    Binding(
        {"l": lambda view: view.zoom_on(LOG)},
        label="l",
        help="The task's live log in the whole window, and back.",
        hint=lambda view: "back" if view.is_zoomed_on(LOG) else "log",
    ),
    Binding(
        keymap.arrows(Controls.step),
        label="↑↓, k j",
        help="Select a task.",
        hint="task",
    ),
    Binding(
        {Keys.Tab: Controls.select_urgent},
        label="Tab",
        help="Select the next task that runs, asks or has failed.",
    ),
    Binding(
        {Keys.Left: lambda view: view.turn_tab(-1), Keys.Right: lambda view: view.turn_tab(1)},
        label="←→",
        help="Change what the lower pane shows.",
        hint="pane",
    ),
    Binding(
        {Keys.Enter: Controls.toggle_zoom, Keys.ControlJ: Controls.toggle_zoom},
        label="Enter",
        help="That pane in the whole window, and back.",
        hint=lambda view: "back" if view.zoomed else "zoom",
    ),
    Binding(
        {"v": lambda view: view.zoom_on(DIFF)},
        label="v",
        help="View the task's diff.",
        hint="diff",
    ),
    Binding(
        {"f": lambda view: view.zoom_on(FAILURE)},
        label="f",
        help="Why the task, or its last try, failed.",
        hint="failure",
    ),
    Binding(
        {"e": lambda view: view.zoom_on(REQUIREMENTS)},
        label="e",
        help="The requirements, and the evidence for each.",
        hint="evidence",
    ),
    keymap.paging(Controls.leap),
    Binding(
        {Keys.Escape: Controls.go_back},
        label="Esc",
        help="Go back, or drop the selection.",
    ),
    Binding(
        {"?": Controls.show_help, "h": Controls.show_help},
        label="?, h",
        help="List the keys.",
        hint="keys",
    ),
)
