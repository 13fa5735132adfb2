"""One run of a session: its parts put together, and its end, with the true reason."""

import asyncio
import shutil
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from loki.contract.event_types import EventType
from loki.contract.replies import StartSessionResponse
from loki.contract.status import SessionStatus
from loki.contract.text import duration
from loki.core.commands.session import RunEnded, RunStopping, Warn
from loki.core.launch import Launch
from loki.core.life import Cause, Ending
from loki.store import lock
from loki.store.failures import as_user_error
from loki.supervisor import notify
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.checks.baseline import Baseline
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.discovery import Discovery
from loki.supervisor.checks.final import FinalChecks
from loki.supervisor.control import STOPPED_BY_USER, Control
from loki.supervisor.delivery.deliverer import Deliverer
from loki.supervisor.delivery.following import Follower
from loki.supervisor.delivery.goals import Goals
from loki.supervisor.delivery.pull_request import Publisher
from loki.supervisor.delivery.syncing import Syncer
from loki.supervisor.halt import ending_for
from loki.supervisor.listener import SocketListener
from loki.supervisor.loop import MainLoop
from loki.supervisor.pace import Pace
from loki.supervisor.phases.mending import Mender
from loki.supervisor.phases.ordering import Orderer
from loki.supervisor.phases.planning import Planner
from loki.supervisor.review.reviewer import Reviewer
from loki.supervisor.review.trial import Trial
from loki.supervisor.saver import Saver
from loki.supervisor.startup.bootstrap import Opened, Process, bootstrap
from loki.supervisor.tasks.hooks import Hooks
from loki.supervisor.tasks.scheduler import Scheduler
from loki.supervisor.tasks.train import Train
from loki.supervisor.tasks.worker import Worker
from loki.supervisor.visits.host import Host
from loki.supervisor.visits.live import Visits
from loki.waiting import cancel, offload

_GIT_THREADS = 8
_LOOK_FOR_FOLDER_SECONDS = 1


async def supervise(launch: Launch, process: Process, answer: Callable[[object], bool]) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_GIT_THREADS))
    with ExitStack() as held_open:
        try:
            supervisor = Supervisor(await bootstrap(launch, process, held_open), process)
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
    def __init__(self, opened: Opened, process: Process) -> None:
        self._opened = opened
        self._process = process
        self._ledger = opened.ledger
        self._ending: asyncio.Future[Ending] = asyncio.Future()
        self._pace = Pace(opened.ledger, process.children.clock)
        self._saver = Saver(opened.ledger, lambda error: self.halt(ending_for(error)))
        self._notifier = notify.Notifier(opened.ledger, opened.settings.notify, opened.branch.repo.root)
        self._goals, control = self._assemble()
        self._listener = SocketListener(opened.ledger.files.socket, control.carry_out)
        opened.ledger.on_event = self._on_event

    def _assemble(self) -> tuple[Goals, Control]:
        """Each part is handed what it may use, and nothing else."""
        opened = self._opened
        ledger = opened.ledger
        settings = opened.settings
        branch = opened.branch
        workspaces = opened.workspaces
        pace = self._pace

        agents = AgentRunner(ledger, pace, settings, opened.verbose)
        checker = Checker(ledger, settings)
        consultant = Consultant(ledger, settings, workspaces, agents, checker.prepare)
        hooks = Hooks(ledger, branch, checker, settings.commit)
        worker = Worker(ledger, branch, workspaces, agents, checker, Train(ledger, pace, branch), hooks)
        orderer = Orderer(ledger, consultant)
        scheduler = Scheduler(ledger, pace, worker, agents, Mender(ledger, consultant), orderer)
        syncer = Syncer(ledger, self._saver, branch, Trial(ledger, workspaces, checker), scheduler)
        publisher = Publisher(ledger, self._saver, settings, branch, syncer, opened.shell)
        follower = Follower(ledger, pace, settings.pr.interval)
        loop = MainLoop(
            ledger,
            pace,
            branch,
            planner=Planner(ledger, self._saver, consultant),
            orderer=orderer,
            baseline=Baseline(ledger, branch, workspaces, checker, Discovery(ledger, consultant)),
            scheduler=scheduler,
            final_checks=FinalChecks(ledger, workspaces, checker),
            reviewer=Reviewer(ledger, branch.repo, workspaces, checker, consultant) if settings.review else None,
            deliverer=Deliverer(
                ledger, pace, self._saver, settings, branch, workspaces, checker, syncer, publisher, follower
            ),
        )
        goals = Goals(ledger, branch, syncer, publisher, loop.run, opened.launch, opened.earlier_ending)
        host = Host(ledger.files, ledger, branch, opened.local_workspaces, checker)
        self._visits = Visits(host, pace, self._saver, scheduler)
        return goals, Control(
            ledger, pace, self._saver, workspaces, agents, scheduler, self._visits, self.halt, self._ending.done
        )

    async def open(self) -> StartSessionResponse:
        await self._listener.open()
        for each in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(each, self.halt, STOPPED_BY_USER)
        signal.signal(signal.SIGHUP, lambda *_: None)  # unlike SIG_IGN, children do not inherit this
        session = self._ledger.state.session
        return StartSessionResponse(
            session_id=session.id,
            status=self._ledger.state.status,
            message=f"Session {session.id} is running on {session.branch}.",
            notices=self._opened.notices,
            after_event=self._opened.after_event,
        )

    def halt(self, ending: Ending) -> None:
        """The first reason given is the true one."""
        if not self._ending.done():
            self._ending.set_result(ending)

    async def run(self) -> None:
        work = asyncio.create_task(self._work())
        watchers = [asyncio.create_task(self._watch_time()), asyncio.create_task(self._watch_folder())]
        ending = await self._ending
        if ending.status is SessionStatus.STOPPED:
            self._ledger.apply(RunStopping())
        self._pace.changed.fire()
        # Each part ends its own children. What nobody has claimed goes at the same time.
        await asyncio.gather(self._opened.workspaces.end(), cancel(work, *watchers), self._visits.end())
        await self._opened.workspaces.thaw()
        for problem in await self._opened.workspaces.tear_down():
            self._ledger.apply(Warn(problem))
        await self._record(ending)
        self._listener.close()
        await offload(shutil.rmtree, self._process.temp, ignore_errors=True)
        await self._notifier.finish(0.3)

    async def leave(self) -> None:
        """Those who wait wake when this process has gone, unless a slow `notify` command would keep them."""
        if self._notifier.busy:
            self._listener.hang_up()
            await self._notifier.finish(notify.PATIENCE + 1)
        await asyncio.sleep(0)  # the last replies go out

    async def _work(self) -> None:
        try:
            await self._goals.run()
        except Exception as error:
            self.halt(ending_for(error))
        else:
            self.halt(Ending(Cause.DONE))

    async def _watch_time(self) -> None:
        if timeout := self._opened.settings.timeout:
            await self._pace.clock.sleep(timeout)
            self.halt(Ending(Cause.LIMIT, f"The timeout of {duration(timeout)} is reached."))

    async def _watch_folder(self) -> None:
        """Without its folder nobody could find the session to stop it, so it stops by itself."""
        files = self._ledger.files
        while files.lock.exists():
            await asyncio.sleep(_LOOK_FOR_FOLDER_SECONDS)
        advice = f"What has landed is on {self._ledger.state.session.branch}. Run `loki start --new` to begin anew."
        self.halt(Ending(Cause.FAILED, f"The session's folder, {files.folder}, was deleted.", advice))

    async def _record(self, ending: Ending) -> None:
        """The last event follows the save, so whoever sees it finds the state that it speaks of."""
        self._saver.stop_scheduling()
        try:
            with self._ledger.events_held_back():
                self._ledger.apply(RunEnded(ending))
                await self._saver.save_now()
        except OSError as error:
            is_failure = ending.status is SessionStatus.FAILED
            last_word = ending.reason if is_failure else as_user_error(error).cause
            with suppress(OSError):
                lock.leave_word(self._opened.lock, self._ledger.secrets.conceal(last_word or ""))

    def _on_event(self, type: EventType, line: bytes) -> None:
        self._pace.changed.fire()
        self._notifier.on_event(type, line)
