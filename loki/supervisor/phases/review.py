"""The second half of the testing phase: an agent that wrote none of the code holds it against the spec."""

from dataclasses import dataclass

from loki.contract.text import count, one_line, some
from loki.core import roles
from loki.core.answers import Review, Verdict
from loki.core.commands.checks import GapsFound, ReviewBegan, Reviewed
from loki.core.state import RequirementRecord, State
from loki.core.task import Origin, SkipReason
from loki.prompts import briefs
from loki.prompts.text import template
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.halt import failure

_AT_ONCE = 50
_ROUNDS = 2


@dataclass
class Reviewer:
    ledger: Ledger
    consultant: Consultant

    async def review(self) -> bool:
        """False if tasks have been added for the gaps."""
        verdicts: dict[str, Verdict] = {}
        while True:
            self.ledger.apply(ReviewBegan())
            batch = [each for each in self.ledger.state.requirements if each.id not in verdicts][:_AT_ONCE]
            if verdicts and not batch:
                break
            verdicts |= {each.id: each for each in await self._ask(batch)}
            if not batch:
                break
        self.ledger.apply(Reviewed(tuple(verdicts.values())))
        state = self.ledger.state
        gaps = [each for each in state.requirements if not each.met and not _is_waived(state, each)]
        if not gaps:
            return True
        if state.testing.review_rounds >= _ROUNDS:
            named = some([f"{gap.id} ({one_line(gap.text, 80)})" for gap in gaps], 5)
            raise failure(
                f"After {_ROUNDS} rounds of fixes the review still finds {count(len(gaps), 'gap')}: {named}.",
                "See `loki report`. Then `loki resume` tries again, and `loki resume --no-review` accepts the result.",
            )
        descriptions = {
            gap.id: template("gap", text=gap.text, evidence=gap.evidence or "", fix=verdicts[gap.id].fix or "")
            for gap in gaps
        }
        self.ledger.apply(GapsFound(descriptions))
        return False

    async def _ask(self, batch: list[RequirementRecord]) -> list[Verdict]:
        def objection(answer: Review) -> str | None:
            judged = {each.id for each in answer.requirements}
            missing = [each.id for each in batch if each.id not in judged]
            return f"there is no verdict on {some(missing, _AT_ONCE)}" if missing else None

        answer = await self.consultant.ask(roles.REVIEWER, lambda memory: briefs.reviewer(memory, batch), objection)
        return sorted(answer.requirements, key=lambda each: not each.met)  # of two on one item, the doubt wins


def _is_waived(state: State, gap: RequirementRecord) -> bool:
    """The user has skipped the last task that was to build it. The report still shows it as not met."""
    tasks = [state.tasks[id] for id in gap.task_ids if id in state.tasks]
    fixes = [task for task in tasks if task.origin is Origin.REVIEW]
    return any(task.was_skipped(SkipReason.USER) for task in fixes or tasks)
