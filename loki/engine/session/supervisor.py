"""One run of a session: its phases in order, and its end, with the true reason."""

import asyncio
import shutil
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from loki.contract.base import now
from loki.contract.errors import Exit
from loki.contract.event_types import SessionEventType
from loki.contract.replies import StartSessionResponse
from loki.contract.status import Phase, SessionStatus, TaskStatus
from loki.contract.text import count, duration
from loki.engine.agents.crew import Agents
from loki.engine.checks import baseline
from loki.engine.checks.checker import Checker
from loki.engine.halt import RESUME, Halt
from loki.engine.launch import Launch
from loki.engine.phases import delivery, testing
from loki.engine.session import notify
from loki.engine.session.bootstrap import Opened, bootstrap
from loki.engine.session.control import STOPPED_BY_USER, Control
from loki.engine.session.saver import Saver
from loki.engine.tasks.scheduler import Scheduler
from loki.operations import observe
from loki.sandbox.tree import ProcessTree
from loki.store import lock
from loki.store.failures import as_user_error
from loki.waiting import cancel, offload

_GIT_THREADS = 8


async def supervise(
    launch: Launch, family: ProcessTree, marker: str, temp: Path, answer: Callable[[object], bool]
) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_GIT_THREADS))
    with ExitStack() as held_open:
        try:
            supervisor = Supervisor(await bootstrap(launch, family, marker, temp, held_open))
            started = await supervisor.open()
        except Exception as error:
            held_open.close()
            answer(as_user_error(error))
            return
        if not answer(started):
            supervisor.halt(STOPPED_BY_USER)
        await supervisor.run()
    await supervisor.leave()


class Supervisor:
    def __init__(self, opened: Opened) -> None:
        self._opened, self._run, self._ledger = opened, opened.run, opened.run.ledger
        self._agents, self._checker = Agents(self._run), Checker(self._run)
        self._scheduler = Scheduler(self._run, self._agents, self._checker)
        self._control = Control(self._run, self._agents, self._scheduler, self.halt)
        self._saver, self._notifier = Saver(self._ledger, self.halt), notify.Notifier(self._run)
        self._ledger.on_event = self._notifier.on_event
        self._end: asyncio.Future[BaseException | None] = asyncio.Future()

    async def _phases(self) -> None:
        """The main loop. It goes round again for a repair, a gap in the review, or a follow-up."""
        run, state, phase = self._run, self._run.state, self._ledger.phase
        with phase(Phase.PLANNING) as info:
            if state.to_plan:
                from loki.engine.phases import planning

                await planning.plan(run, self._agents)
            if state.plan_only:
                return self.halt(None)
            await baseline.establish(run, self._checker)
            info.detail = count(len(state.tasks), "task")
        while True:
            with phase(Phase.DEVELOPMENT):
                await self._scheduler.develop()
            with phase(Phase.TESTING) as info:
                info.detail = None if await self._is_proved() or await self._test() else "more work is needed"
            if await self._is_proved():
                await delivery.deliver(run, self._checker)
                if await self._is_proved():
                    return self.halt(None)

    async def _is_proved(self) -> bool:
        """Until the very end, a note, a follow-up or someone else's commit can make the result untested again."""
        run, state = self._run, self._run.state
        await run.unpaused()
        state.tip = await offload(run.branch.follow, state.tip)
        await run.unpaused()
        return state.tested == state.tip and not self._has_open_tasks()

    async def _test(self) -> bool:
        run, state = self._run, self._run.state
        if not await testing.final_checks(run, self._checker):
            return False
        await run.unpaused()
        state.reviewed = run.settings.review and bool(state.tasks)
        if self._has_open_tasks():
            return False
        if state.reviewed:
            from loki.engine.phases import review

            if not await review.review(run, self._agents):
                return False
        state.tested = state.tip
        for task in state.tasks:
            task.progress.proved = task.status is TaskStatus.COMPLETED
        return True

    def _has_open_tasks(self) -> bool:
        return any(task.status.open for task in self._run.state.tasks)

    async def open(self) -> StartSessionResponse:
        await self._control.open()
        for each in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(each, self.halt, STOPPED_BY_USER)
        signal.signal(signal.SIGHUP, lambda *_: None)  # unlike SIG_IGN, children do not inherit this
        session = self._ledger.session
        return StartSessionResponse(
            session_id=session.id,
            status=session.status,
            message=f"Session {session.id} is running on {session.branch}.",
            notices=self._opened.notices,
            after_event=self._opened.after_event,
        )

    def halt(self, why: BaseException | None) -> None:
        """None is success. The first reason given is the true one."""
        if not self._end.done():
            self._end.set_result(why)
            self._run.ending = True

    async def run(self) -> None:
        run, timeout = self._run, self._run.settings.timeout
        work = asyncio.create_task(self._phases())
        work.add_done_callback(lambda _: None if work.cancelled() else self.halt(work.exception()))
        deadline = run.clock.now() + (timeout or 0)
        if timeout and not await run.clock.until(self._end, lambda: deadline):
            self.halt(Halt(Exit.LIMIT, f"The timeout of {duration(timeout)} is reached.", RESUME))
        halt = _as_halt(await self._end)
        if halt and not halt.failed:
            self._ledger.move_session("stop")
        run.changed.fire()
        run.pool.abandon_checkouts()
        await asyncio.gather(cancel(work), self._end_processes(work))
        self._saver.close()
        try:
            self._record(halt)
        except OSError as error:
            lock.leave_word(self._opened.lock, halt.reason if halt and halt.failed else as_user_error(error).cause)
        self._control.stop_listening()
        shutil.rmtree(run.temp, ignore_errors=True)
        await self._notifier.finish(0.3)

    async def _end_processes(self, work: "asyncio.Task[None]") -> None:
        """Each part ends its own children; what nobody has claimed goes at the same time."""
        await self._run.family.end()
        await asyncio.wait([work])
        self._run.family.thaw()

    def _record(self, halt: Halt | None) -> None:
        ledger, session = self._ledger, self._ledger.session
        ledger.move_session("complete" if not halt else "fail" if halt.failed else "halt")
        session.reason = ledger.secrets.conceal(halt.reason) if halt else None
        session.next_step = halt.next_step if halt else None
        session.exit_code, session.ended_at = halt.exit_code if halt else Exit.DONE, now()
        observe.come_to_rest(ledger.state)
        ledger.save()
        message = f"session {session.id} {session.status}" + (f": {session.reason}" if halt else "")
        ledger.emit(_LAST_EVENT[session.status], message, status=session.status)

    async def leave(self) -> None:
        """Those who wait wake when this process has gone, unless a slow `notify` command would keep them."""
        if self._notifier.busy:
            self._control.hang_up()
            await self._notifier.finish(notify.PATIENCE + 1)
        await asyncio.sleep(0)  # the last replies go out


_LAST_EVENT: dict[SessionStatus, SessionEventType] = {
    SessionStatus.COMPLETED: "session:completed",
    SessionStatus.FAILED: "session:failed",
    SessionStatus.STOPPED: "session:stopped",
}


def _as_halt(why: BaseException | None) -> Halt | None:
    if why is None or isinstance(why, Halt):
        return why
    error = as_user_error(why)
    return Halt(error.exit_code, error.cause, error.next_step.replace("try again", "run `loki resume`"))
