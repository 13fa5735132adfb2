"""The deployment and monitoring phases: only what was asked for, and only from a completed result."""

from dataclasses import dataclass

from loki.contract.errors import LokiError
from loki.contract.settings import Settings
from loki.contract.status import Phase
from loki.contract.text import clip, count, duration
from loki.core import names
from loki.core.commands.session import Activity, Delivered, DeliveryBegan
from loki.repository.branch import Branch
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.judging import describe
from loki.supervisor.halt import Halt, failure
from loki.supervisor.pace import Pace
from loki.supervisor.phase import phase
from loki.supervisor.phases import scanning
from loki.supervisor.phases.pull_request import open_pull_request
from loki.supervisor.saver import Saver
from loki.waiting import offload
from loki.workspace.base import CommandResult, Deployment, Workspaces
from loki.workspace.shell import Shell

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
    shell: Shell

    async def deliver(self) -> None:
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
        state = self.ledger.state
        if state.delivery.pr:
            await scanning.before_push(self.ledger, self.branch.repo)
            address = await open_pull_request(state, self.branch, self.shell)
            self.ledger.apply(Delivered(f"Pull request: {address}"))
        if target := state.delivery.merge_into:
            await offload(self._merge, target, state.tip)
            self.ledger.apply(Delivered(f"Merged into {target}."))

    def _merge(self, target: str, tip: str) -> None:
        repo = self.branch.repo
        if repo.branch() != target:
            raise failure(
                f"Your checkout has left {target}, so nothing was merged.", "Run `loki merge` where it belongs."
            )
        if "loki.toml" in repo.incoming(tip):
            raise failure(
                "The result changes loki.toml, which says what Loki runs, so it is not merged unread.",
                "See `loki diff`, then run `loki merge` and `loki resume`.",
            )
        repo.merge(self.branch.name, tip)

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
        if state.delivery.deployment == "none" or not files.is_whole:
            setup = await self.checker.prepare(files, state.tip)
            if setup and not setup.passed:
                raise failure(f"Nothing was deployed: {describe(setup)}", "Run `loki resume` to try again.")
        return files

    async def _run(self, files: Deployment, command: str) -> CommandResult:
        result = await files.run_as_user(command)
        self.ledger.log(names.CHECKS, result.transcript)
        return result
