"""The deployment and monitoring phases: only what was asked for, and only from a completed result."""

from dataclasses import dataclass, field

from loki.contract.errors import LokiError
from loki.contract.settings import Settings
from loki.contract.status import Phase
from loki.contract.text import clip, count, duration
from loki.core import names
from loki.core.commands.session import Activity, Delivered, DeliveryBegan
from loki.repository.branch import Branch
from loki.repository.checkout import Checkout
from loki.store import lock
from loki.store.home import RepoSessions
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.judging import describe
from loki.supervisor.delivery.following import Follower
from loki.supervisor.delivery.pull_request import Publisher
from loki.supervisor.delivery.syncing import Incoming, Syncer
from loki.supervisor.halt import Halt, failure
from loki.supervisor.pace import Pace
from loki.supervisor.phase import phase
from loki.supervisor.saver import Saver
from loki.waiting import offload
from loki.workspace.base import CommandResult, Deployment, Workspaces

_AGAIN = "`loki resume --deploy` deploys again."


@dataclass
class Deliverer:
    ledger: Ledger
    pace: Pace
    saver: Saver
    settings: Settings
    branch: Branch
    workspaces: Workspaces
    checker: Checker
    syncer: Syncer
    publisher: Publisher
    follower: Follower
    _proposed: list[str] | None = field(default=None, init=False)
    """The tasks that had settled when the pull request was last seen through."""

    async def deliver(self) -> None:
        """Returns early if a sync has needed an agent, since that result must be tested first."""
        ledger = self.ledger
        ledger.apply(DeliveryBegan())
        wanted = ledger.state.delivery
        if not wanted.is_requested:
            return
        with phase(ledger, Phase.DEPLOYMENT) as deployment:
            try:
                await self._publish()
            except LokiError as error:
                raise failure(error.cause, error.next_step) from None
            if not ledger.state.is_proved:
                deployment.detail = "the result has changed"
                return
            if wanted.deploy:
                await self._deploy()
            deployment.detail = " ".join(ledger.state.delivery.done)
        if wanted.deploy and self.settings.monitor.probe:
            await self.pace.unpaused()
            with phase(ledger, Phase.MONITORING) as monitoring:
                if ledger.state.delivery.deployment != "probed":
                    await self._monitor(self.settings.monitor.probe)
                monitoring.detail = ledger.state.delivery.done[-1]

    async def _publish(self) -> None:
        """Once a deployment has begun, all of this is done, and the result must stay the one that it is about."""
        wanted = self.ledger.state.delivery
        if wanted.deployment != "none":
            return
        if wanted.pr:
            await self._propose()
        if not self.ledger.state.is_proved:
            return
        if wanted.merge_into:
            await self._merge(wanted.merge_into)
        elif wanted.deploy and (target := await self.syncer.target()):
            await self.syncer.sync(target)  # or the deployment would undo what has come since

    async def _propose(self) -> None:
        """A sync for `--merge` or `--deploy` is no reason to push again: it may hold unpushed commits."""
        ledger = self.ledger
        settled = [task.id for task in ledger.state.tasks if task.is_settled and not task.sync]
        while ledger.state.is_proved and settled != self._proposed:
            published = await self.publisher.publish()
            if not ledger.state.is_proved:
                return
            if not published or not ledger.state.delivery.follow or await self.follower.follow(*published):
                self._proposed = settled

    async def _merge(self, target: str) -> None:
        """The session's branch takes in the target first, so that the checkout only moves forward to a checked tree."""
        ledger = self.ledger
        while True:
            head = await offload(self._head_of, target)
            incoming = Incoming(target, head)
            is_merged = await self.syncer.is_merged_into(incoming)
            if ledger.state.delivery.deploy or not is_merged:
                await self.syncer.sync(incoming)
            await self.pace.unpaused()
            if not ledger.state.is_proved:
                return
            if is_merged or await self._take_turn_to_merge(target, head):
                ledger.apply(Delivered(f"Merged into {target}."))
                return

    async def _take_turn_to_merge(self, target: str, head: str) -> bool:
        with await lock.await_turn(RepoSessions(self.ledger.files.folder.parent).merge_lock):
            return await offload(self._fast_forward, target, head)

    def _head_of(self, target: str) -> str:
        repo = self.branch.repo
        head = repo.head()
        if not head or repo.branch() != target:
            raise failure(
                f"Your checkout has left {target}, so nothing was merged.", "Run `loki merge` where it belongs."
            )
        return head

    def _fast_forward(self, target: str, head: str) -> bool:
        """False if the target has moved again."""
        tip = self.ledger.state.tip
        checkout = Checkout(self.branch.repo)
        if self._head_of(target) != head or not self.branch.repo.git.contains(tip, head):
            return False
        if any(change.path == "loki.toml" for change in checkout.changes(head, tip)):
            raise failure(
                "The result changes loki.toml, which says what Loki runs, so it is not merged unread.",
                "See `loki diff`, then run `loki merge` and `loki resume`.",
            )
        return checkout.fast_forward(head, tip)

    async def _deploy(self) -> None:
        state = self.ledger.state
        command = self.settings.deploy.command
        assert command
        if state.delivery.deployment == "begun":
            raise failure(
                "A deployment of this result was begun earlier and did not succeed, or was cut short.",
                f"See what is live; {_AGAIN}",
            )
        if state.delivery.deployment != "none":
            return
        files = await self._files()
        self.ledger.apply(Delivered(deployment="begun"))
        await self.saver.save_now()
        result = await self._run(files, command)
        if not result.passed:
            raise await self._roll_back(files, "The deployment", result)
        self.ledger.apply(Delivered(f"Deployed {state.tip[:7]}.", "live"))
        await self.saver.save_now()

    async def _monitor(self, probe: str) -> None:
        settings = self.settings.monitor
        clock = self.pace.clock
        files = await self._files()
        end = clock.now() + settings.window
        probes = 0
        while clock.now() < end or not probes:
            await clock.sleep(min(settings.interval, end - clock.now()))  # first, so that a service can come up
            result = await self._run(files, probe)
            if not result.passed:
                raise await self._roll_back(files, "The probe", result)
            probes += 1
            self.ledger.apply(Activity(None, f"{count(probes, 'probe')} passed"))
        self.ledger.apply(Delivered(f"The probe passed for {duration(settings.window)}.", "probed"))

    async def _roll_back(self, files: Deployment, what: str, result: CommandResult) -> Halt:
        self.ledger.apply(Delivered(deployment="begun"))
        sequel = "No rollback is configured."
        if command := self.settings.deploy.rollback:
            undone = await self._run(files, command)
            if undone.passed:
                sequel = "It was rolled back."
                self.ledger.apply(Delivered("Rolled back."))
            else:
                sequel = f"The rollback failed too: {undone.verdict}. {clip(undone.output, 500)}"
                self.ledger.apply(Delivered("The rollback failed."))
        reason = f"{what} failed: {result.verdict}. {sequel}\n{clip(result.output, 1500)}".strip()
        return failure(reason, f"Put it right, for instance with `loki prompt`; {_AGAIN}")

    async def _files(self) -> Deployment:
        """Each result has its own, which are left as they are once it has been deployed from them."""
        state = self.ledger.state
        files = await self.workspaces.deployment(state.tip)
        is_untouched = state.delivery.deployment == "none" and not files.was_used
        if is_untouched or not files.is_whole:
            setup = await self.checker.prepare(files, state.tip)
            if setup and not setup.passed:
                raise failure(f"Nothing was deployed: {describe(setup)}", "Run `loki resume` to try again.")
        return files

    async def _run(self, files: Deployment, command: str) -> CommandResult:
        result = await files.run_as_user(command)
        self.ledger.log(names.CHECKS, result.transcript)
        return result
