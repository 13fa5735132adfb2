"""Stays with a session until it ends: in the live view on a terminal, and with a line per change anywhere else."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TextIO

from loki.cli import asking, interrupts, output
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.events import Event
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import StartOptions
from loki.contract.session import Session
from loki.contract.status import SessionStatus
from loki.sessions.choosing import WhichSession
from loki.views import dashboard, notices, report
from loki.views.pending_plan import pending_plan

_LAUNCH_PATIENCE = 2
"""The seconds for which an interrupt waits for a launch, which tells the id of the session to stop.

A slower launch is abandoned: a supervisor whose answer nobody takes stops by itself.
"""


@dataclass
class Foreground:
    client: Client
    as_json: bool = False
    verbose: bool = False
    options: StartOptions | None = None
    """For the run that follows if the user approves the plan, or answers it."""

    @property
    def for_people(self) -> TextIO:
        """The stream for all that is not the command's JSON."""
        return sys.stderr if self.as_json else sys.stdout

    def run(self, launch: Callable[[], StartSessionResponse], detach: bool, only_if_launched: bool = False) -> int:
        """Launch a session, see it through and return its exit code. Ctrl-C and SIGTERM stop it."""
        started = None
        try:
            with interrupts.unwrapped():
                with interrupts.postponed(_LAUNCH_PATIENCE):
                    started = launch()
                if not started.session_id or (only_if_launched and not started.launched):
                    detach = True
                self._announce(started, detach)
                if detach or not self._follow(started):
                    return self._leave(started)
        except KeyboardInterrupt:
            if not started:
                raise
            output.say("Stopping; all work is kept.", sys.stderr)
            self.client.stop(started.session_id)
            return self._conclude(started.session_id)
        if self._may_ask(started.session_id):
            return self._ask_for_approval(started.session_id)
        return self._conclude(started.session_id)

    def show_status(self, session: str | None, watch: bool) -> None:
        """Show a session's status and, with `watch`, its changes until it ends or the user leaves."""
        several = self._several() if session is None else []
        if several and not watch:
            overviews = [self.client.overview(each.id) for each in several]
            output.show(dashboard.snapshots(overviews, output.columns()))
            return
        if several:
            raise WhichSession(several)
        # The events are opened first, so that none falls between the status and them.
        events = self.client.events(session, follow=True, tail=0) if watch else ()
        overview = self.client.overview(session)
        found = overview.status.session
        if watch and self._may_ask(found.id):
            self._ask_for_approval(found.id)
        elif not watch or found.status.ended or not self._has_live_view():
            output.show(dashboard.snapshot(overview, output.columns()))
            self._narrate(events)
        elif not self._show_live(found.id):
            return
        elif self._may_ask(found.id):
            self._ask_for_approval(found.id)
        else:
            self._conclude(found.id, is_named=bool(session))

    def wait(self, session: str | None) -> int:
        """Wait for a session that runs already, and return its exit code."""
        if session is None and (several := self._several()):
            raise WhichSession(several)
        found = self.client.status(session).session
        if not self._has_live_view():
            if found.status is SessionStatus.PAUSED:
                output.say("The session is paused; waiting for `loki resume` or `loki stop`.", sys.stderr)
        elif not found.status.ended and not self._show_live(found.id):
            return Exit.USER  # `loki wait && loki merge` must not go on
        return self._conclude(found.id, is_named=bool(session))

    def _may_ask(self, session_id: str) -> bool:
        """Return whether a plan waits for approval, and a person is there to give it."""
        if not (self._has_live_view() and asking.has_person()):
            return False
        return self.client.status(session_id).session.awaits_approval

    def _ask_for_approval(self, session_id: str) -> int:
        from loki.cli.live.approval import PlanView  # see `_show_live`

        launch = PlanView(self.client, session_id, self.options).run()
        if launch:
            return self.run(launch, detach=False)
        if self.client.status(session_id).session.awaits_approval:
            return self._conclude(session_id)
        return self.wait(session_id)  # it was answered from another terminal

    def _several(self) -> list[Session]:
        """Return the sessions in play, if there is more than one."""
        found = self.client.in_play()
        return found if len(found) > 1 else []

    def _announce(self, started: StartSessionResponse, detach: bool) -> None:
        texts = list(started.notices)
        if detach or not started.launched or started.status.ended:
            texts.append(started.message)
        output.show(notices.plainly(texts), self.for_people)
        if detach and self.as_json:
            output.json(started)

    def _follow(self, started: StartSessionResponse) -> bool:
        """Return True when the session has ended, and False when the user has detached."""
        if self._has_live_view():
            return self._show_live(started.session_id, started.notices, owns_session=True)
        if self.verbose or not self.as_json:
            self._narrate(self.client.events(started.session_id, follow=True, after=started.after_event))
        self.client.wait(started.session_id)
        return True

    def _has_live_view(self) -> bool:
        """Return whether the output is a screen of which this command is the foreground job."""
        if self.as_json or not output.is_screen():
            return False
        try:
            return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
        except OSError:  # a terminal that is not ours has no foreground
            return True

    def _show_live(self, session_id: str, notices: Sequence[str] = (), owns_session: bool = False) -> bool:
        """Return True when the session has ended, and False when the user has detached."""
        from loki.cli.live.loop import LiveView  # a piped command loads neither Rich nor prompt_toolkit

        return LiveView(self.client, session_id, notices, owns_session, self.verbose).run()

    def _narrate(self, events: Iterable[Event]) -> None:
        """Print a line for each event, until they end or the reader has gone."""
        for event in events:
            line = notices.event_line(event, self.verbose)
            if line and not output.say(line, self.for_people):
                return

    def _leave(self, started: StartSessionResponse) -> int:
        if not self.as_json and not started.status.ended:
            which = f" -s {started.session_id}" if self._several() else ""
            output.tell(
                f"It goes on in the background: `loki status --watch{which}` shows it, `loki stop{which}` ends it."
            )
        return Exit.DONE

    def _conclude(self, session_id: str, is_named: bool = False) -> int:
        """Wait for the session's end, say what came of it, and return its exit code."""
        status = self.client.wait(session_id)
        if self.as_json:
            output.json(status)
        else:
            if status.session.awaits_approval:
                output.show(pending_plan(self.client.pending_plan(session_id)))
            named_session = session_id if is_named or self._several() else None
            output.show(report.short(self.client.report(session_id), output.columns(), named_session))
        if status.session.exit_code is None:
            return Exit.FAILED
        return status.session.exit_code
