"""The main loop: a run's phases in order. It goes round again for a repair, a gap in the review, or a follow-up."""

from dataclasses import dataclass

from loki.contract.status import Phase
from loki.contract.text import count
from loki.core.commands.checks import ResultTested
from loki.core.commands.session import TipMoved
from loki.repository.branch import Branch
from loki.store.ledger import Ledger
from loki.supervisor.checks.baseline import Baseline
from loki.supervisor.checks.final import FinalChecks
from loki.supervisor.delivery.deliverer import Deliverer
from loki.supervisor.pace import Pace
from loki.supervisor.phase import phase
from loki.supervisor.phases import approving, scanning
from loki.supervisor.phases.ordering import Orderer
from loki.supervisor.phases.planning import Planner
from loki.supervisor.review.reviewer import Reviewer
from loki.supervisor.tasks.scheduler import Scheduler
from loki.waiting import offload


@dataclass
class MainLoop:
    ledger: Ledger
    pace: Pace
    branch: Branch
    planner: Planner
    orderer: Orderer
    baseline: Baseline
    scheduler: Scheduler
    final_checks: FinalChecks
    reviewer: Reviewer | None
    deliverer: Deliverer

    async def run(self) -> None:
        """Returns once the session is complete. Any other end is raised."""
        ledger = self.ledger
        with phase(ledger, Phase.PLANNING) as planning:
            approving.take_up_notes(ledger)
            if ledger.state.plan.wanted:
                await self.planner.plan()
            if ledger.state.plan.only:
                return
            await approving.require(ledger, self.orderer)
            await self.baseline.establish()
            planning.detail = count(len(ledger.state.tasks), "task")
        while True:
            with phase(ledger, Phase.DEVELOPMENT):
                await self.scheduler.develop()
            with phase(ledger, Phase.TESTING) as testing:
                if not await self._is_proved() and not await self._test():
                    testing.detail = "more work is needed"
            if await self._is_proved():
                await self.deliverer.deliver()
                if await self._is_proved():
                    return

    async def _is_proved(self) -> bool:
        """Until the very end, a note, a follow-up or someone else's commit can make the result untested again."""
        await self.pace.unpaused()
        self.ledger.apply(TipMoved(await offload(self.branch.follow, self.ledger.state.tip)))
        await self.pace.unpaused()
        return self.ledger.state.is_proved

    async def _test(self) -> bool:
        """False if tasks have been added, by a failure here or by the user meanwhile."""
        if not await self.final_checks.run():
            return False
        await self.pace.unpaused()
        if self.scheduler.has_work():
            return False
        reviewer = self.reviewer if len(self.ledger.state.tasks) else None
        if reviewer:
            await scanning.before_review(self.ledger, self.branch.repo)
            if not await reviewer.review():
                return False
        if self.scheduler.has_work():
            return False
        self.ledger.apply(ResultTested(reviewed=reviewer is not None))
        return True
