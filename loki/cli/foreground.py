"""Stays with a session until it ends: the live view on a terminal, a line per change anywhere else."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from loki.cli import interrupts, output
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.replies import StartSessionResponse
from loki.views import notices

if TYPE_CHECKING:
    from loki.contract.events import Event

_LAUNCH_PATIENCE = 2


@dataclass
class Foreground:
    client: Client
    as_json: bool = False
    verbose: bool = False

    def run(self, launch: Callable[[], StartSessionResponse], detach: bool, only_if_launched: bool = False) -> int:
        """Launch a session and see it through. Ctrl-C and SIGTERM stop it. Returns the exit code."""
        started = None
        try:
            with interrupts.unwrapped():
                with _signals_held():
                    started = launch()
                if not self._attend(started, detach or (only_if_launched and not started.launched)):
                    return Exit.DONE if self.as_json or started.status.ended else self.leave()
        except KeyboardInterrupt:
            if not started:
                raise
            output.say("Stopping; all work is kept.", sys.stderr)
            self.client.stop(started.session_id)
        return self.conclude(started.session_id)

    def _attend(self, started: StartSessionResponse, detach: bool) -> bool:
        """False if the session is left to itself."""
        detach = detach or not started.session_id
        said = started.notices + [started.message] * (not started.launched or detach or started.status.ended)
        output.show(notices.plainly(said), sys.stderr if self.as_json else sys.stdout)
        if detach and self.as_json:
            output.json(started)
        return not detach and self._follow(started)

    def _follow(self, started: StartSessionResponse) -> bool:
        """False if the user has detached."""
        for module in ("loki.views.report", "loki.operations.report"):  # while there is time to spare
            import_module(module)
        if self.has_live_view():
            return self.live(started.session_id, started.notices, owner=True)
        if self.verbose or not self.as_json:
            self.narrate(self.client.events(started.session_id, follow=True, after=started.after_event))
        self.client.wait(started.session_id)
        return True

    def has_live_view(self) -> bool:
        if self.as_json or not output.is_screen():
            return False
        with suppress(OSError):  # a terminal that is not ours has no foreground
            return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
        return True

    def live(self, session_id: str, notices: Sequence[str] = (), owner: bool = False) -> bool:
        """False if the user has detached."""
        from loki.cli.live import Live

        return Live(self.client, session_id, notices, owner, self.verbose).run()

    def narrate(self, events: Iterable["Event"]) -> None:
        """Until the session has ended, or the reader has gone."""
        for event in events:
            line = notices.event_line(event, self.verbose)
            if line and not output.say(line, sys.stderr if self.as_json else sys.stdout):
                return

    def leave(self) -> int:
        output.tell("It goes on in the background: `loki status --watch` shows it, `loki stop` ends it.")
        return Exit.DONE

    def conclude(self, session_id: str, named: bool = False) -> int:
        """Wait for the end, and say what came of it."""
        status = self.client.wait(session_id)
        if self.as_json:
            output.json(status)
        else:
            from loki.views.report import short

            output.show(short(self.client.report(session_id), output.columns(), session_id if named else None))
        return Exit.FAILED if status.session.exit_code is None else status.session.exit_code


@contextmanager
def _signals_held() -> Iterator[None]:
    """A signal takes effect after the launch, when the session's id is known.

    A launch that takes too long for that is abandoned: a supervisor whose answer nobody takes stops by itself.
    """
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        held.append(number)
        if number != signal.SIGHUP:
            signal.alarm(_LAUNCH_PATIENCE)

    before = {each: signal.signal(each, hold) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    before[signal.SIGALRM] = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.alarm(0)
        for each, handler in before.items():
            signal.signal(each, handler)
        for number in sorted(held, reverse=True):  # a wish to stop goes before a hang-up
            signal.raise_signal(number)
