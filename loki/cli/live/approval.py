"""The live view's screen for a plan that waits: the user approves it, edits it or answers it with a note."""

from collections.abc import Callable
from functools import partial

from loki.cli.live import keymap, plan_editing
from loki.cli.live.dialog import Dialog
from loki.cli.live.editor import Editor
from loki.cli.live.inbox import Inbox
from loki.cli.live.keymap import Binding
from loki.cli.live.screen import Screen
from loki.client import Client
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import StartOptions
from loki.views.live import attention, plan

_POLL_SECONDS = 1


class PlanView(Dialog):
    def __init__(self, client: Client, session_id: str, options: StartOptions | None) -> None:
        super().__init__(Screen())
        self._client = client
        self._session_id = session_id
        self._options = options
        self._plan = client.pending_plan(session_id)
        self._session = client.status(session_id).session
        self._scrolled = 0
        self._launch: Callable[[], StartSessionResponse] | None = None

    def run(self) -> Callable[[], StartSessionResponse] | None:
        """Return what starts the run that the user's answer calls for.

        None means that they have left the plan for later, or that it has been answered from somewhere else.
        """
        inbox = Inbox(self._screen.wake)
        with self._screen.taken(on_suspend=partial(inbox.post, self.suspend)):
            while not (self._launch or self.detached):
                self._draw()
                keys = self._screen.keys(timeout=_POLL_SECONDS)
                self._refresh()
                for key in keys:
                    if not (self._launch or self.detached or self.take(key)):
                        keymap.press(PLAN_BINDINGS, self, key.name)
                inbox.take_steps()
        return self._launch

    def approve(self) -> None:
        def confirmed() -> None:
            self._launch = partial(self._client.approve, self._session_id, self._options)

        self.confirm(plan.question(self._plan), "approve", confirmed)

    def edit(self) -> None:
        self.hand_over(lambda: self.tell(plan_editing.edit(self._client, self._session_id)))
        self._refresh()

    def write_note(self) -> None:
        def send(note: str) -> None:
            self._client.inject(note, self._session_id)
            self._launch = partial(self._client.resume, self._session_id, options=self._options)

        self.editor = Editor("Your note on the plan", send)

    def scroll(self, rows: int) -> None:
        furthest = plan.furthest_scroll(self._plan, *self._screen.size())
        self._scrolled = max(min(self._scrolled + rows, furthest), 0)

    def leap(self, half_windows: int) -> None:
        _, height = self._screen.size()
        self.scroll(half_windows * (height // 2))

    def _draw(self) -> None:
        viewer = self.viewer(keymap.hints(PLAN_BINDINGS, self))
        self._screen.draw(plan.frame(self._plan, viewer, self._scrolled, *self._screen.size()), attention.PLAN_WAITS)

    def _refresh(self) -> None:
        """Follow what is done from another terminal, so that what is approved is the plan that is shown."""
        session = self._client.status(self._session_id).session
        if not session.awaits_approval:
            self.detach()
        elif session != self._session:
            self._session = session
            self._plan = self._client.pending_plan(self._session_id)
            if self.confirmation:
                self.confirmation = None
                self.tell("The plan or its notes have just changed. Look again before you approve.")


PLAN_BINDINGS: tuple[Binding[PlanView], ...] = (
    Binding(
        {"a": PlanView.approve},
        label="a",
        help="Approve the plan and start the work, after a `y`.",
        hint="approve",
    ),
    Binding(
        {"e": PlanView.edit},
        label="e",
        help="Edit the plan in `$VISUAL` or `$EDITOR`.",
        hint="edit",
    ),
    Binding(
        {"n": PlanView.write_note, "i": PlanView.write_note},
        label="n, i",
        help="Answer with a note, and see the plan that comes of it.",
        hint="note",
    ),
    Binding(keymap.arrows(PlanView.scroll), label="↑↓, k j", help="Scroll by a line.", hint="scroll"),
    keymap.paging(PlanView.leap),
    Binding(
        {"q": PlanView.detach, "d": PlanView.detach},
        label="q, d",
        help="Leave the plan for later.",
        hint="later",
    ),
)
