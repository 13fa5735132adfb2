"""A round of review: agents that wrote none of the code hold it against the spec, and Loki tries what they say."""

import asyncio
from dataclasses import dataclass

from loki.contract.status import Kind, Standing
from loki.contract.text import some
from loki.core import reviewing, roles
from loki.core.answers import Review, Verdict
from loki.core.commands.review import GapsFound, GapSpotted, Judged, ReviewBegan
from loki.core.requirement import Judgement, RequirementRecord, Topic
from loki.prompts import reviews
from loki.repository.repo import Repo
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.slots import Slots
from loki.supervisor.halt import Halt
from loki.supervisor.persistence import outlasts_nodes
from loki.supervisor.review import standing
from loki.supervisor.review.files import ResultFiles
from loki.supervisor.review.prover import Prover
from loki.supervisor.review.weighing import Scales, Unusable
from loki.waiting import cancel, offload
from loki.workspace.base import Workspaces

_PER_REVIEWER = 20
_TRIES = 3


@dataclass
class Reviewer:
    ledger: Ledger
    repo: Repo
    workspaces: Workspaces
    checker: Checker
    consultant: Consultant

    @outlasts_nodes
    async def review(self) -> bool:
        """False if there is more work: tasks for the gaps, or what the user has added meanwhile."""
        ledger = self.ledger
        tip = ledger.state.tip
        files = ResultFiles(self.repo, tip)
        async with Prover(ledger, self.workspaces, self.checker, tip).opened() as prover:
            ledger.apply(ReviewBegan())
            await Round(ledger, self.consultant, Scales(prover, files)).run()
        state = ledger.state
        if state.tasks.any_open():
            return False
        if gaps := reviewing.having(state, Standing.NOT_MET):
            if ending := reviewing.gives_up(state):
                raise Halt(ending)
            ledger.apply(GapsFound({gap.id: reviews.gap(gap) for gap in gaps}))
            return False
        if ending := reviewing.needs_the_user(state):
            raise Halt(ending)
        return not reviewing.unsettled(state) and all(
            note.archived or reviewing.find(state, note.id) for note in state.notes
        )


class Round:
    def __init__(self, ledger: Ledger, consultant: Consultant, scales: Scales) -> None:
        self._ledger = ledger
        self._consultant = consultant
        self._scales = scales
        self._done: set[str] = set()
        self._reviewers = asyncio.Semaphore(ledger.state.run.jobs)
        self._machine = Slots(lambda: ledger.state.run.jobs)
        """Reviewers share the machine. A proof has it alone, so that no server of theirs can answer for the result."""

    async def run(self) -> None:
        """It goes on until every item has been judged, a note that has come meanwhile included."""
        ledger = self._ledger
        self._done |= await standing.rerun_proofs(ledger, self._scales.prover)
        while due := await standing.to_ask(ledger, self._scales.files, self._done):
            self._get_ready(due)
            batches = [due[start : start + _PER_REVIEWER] for start in range(0, len(due), _PER_REVIEWER)]
            reviews = [asyncio.create_task(self._review(batch, number)) for number, batch in enumerate(batches)]
            try:
                await asyncio.gather(*reviews)
            finally:
                await cancel(*reviews)
            ledger.apply(ReviewBegan())

    def _get_ready(self, due: list[RequirementRecord]) -> None:
        """Set up the commits that proofs will run on, while the reviewers work."""
        prover = self._scales.prover
        provable = [item for item in due if item.topic is not Topic.DOUBT and item.kind is not Kind.READ]
        if provable:
            prover.get_ready(prover.result)
            prover.get_ready(provable[-1].since or self._ledger.state.base)

    async def _review(self, batch: list[RequirementRecord], number: int) -> None:
        """A verdict that shows nothing goes back. If the last one does too, the item is the user's to check."""
        changes = await offload(self._scales.files.changed_since, self._ledger.state.base)
        pending = list(batch)
        feedback = None
        problems: dict[str, str] = {}
        async with (
            self._reviewers,
            self._consultant.engage(
                roles.REVIEWER, lambda memory: reviews.brief(memory, pending, changes, number == 0), number
            ) as reviewer,
        ):
            for _ in range(_TRIES):
                async with self._machine.take():
                    answer = await reviewer.answer(lambda review: _missing(review, pending), feedback)
                async with self._machine.take(alone=True):
                    problems = await self._weigh(answer, pending)
                pending[:] = [item for item in pending if item.id in problems]
                if not pending:
                    return
                feedback = reviews.send_back(pending, problems)
        for item in pending:
            evidence = f"The reviewer holds it to be met, but {problems[item.id]}."
            self._record(item, Judgement(Standing.UNVERIFIED, evidence, self._scales.prover.result))

    async def _weigh(self, answer: Review, pending: list[RequirementRecord]) -> dict[str, str]:
        """Record each verdict that can be used. Returns what is wrong with the others."""
        verdicts = {each.id: each for each in sorted(answer.requirements, key=_doubt)}
        problems = {}
        for item in pending:
            state = self._ledger.state
            try:
                current = reviewing.find(state, item.id) or item
                self._record(item, await self._scales.weigh(state, current, verdicts.pop(item.id)))
            except Unusable as problem:
                problems[item.id] = str(problem)
                self._ledger.log(roles.REVIEWER.name, f"-- {item.id} goes back: {problem}")
        for verdict in verdicts.values():
            await self._add_if_missed(verdict)
        return problems

    async def _add_if_missed(self, verdict: Verdict) -> None:
        state = self._ledger.state
        is_new = verdict.text or not reviewing.find(state, verdict.id)
        if is_new and verdict.met is False:
            item = RequirementRecord(verdict.id, verdict.text or verdict.evidence)
            self._ledger.apply(GapSpotted(item.id, item.text, await self._scales.weigh(state, item, verdict)))
            self._done.add(self._ledger.state.requirements[-1].id)

    def _record(self, item: RequirementRecord, judgement: Judgement) -> None:
        self._done.add(item.id)
        self._ledger.apply(Judged(item.id, judgement))


def _doubt(verdict: Verdict) -> int:
    """Of two verdicts on one item, the more doubtful wins."""
    return [True, None, False].index(verdict.met)


def _missing(answer: Review, pending: list[RequirementRecord]) -> str | None:
    judged = {each.id for each in answer.requirements}
    missing = [item.id for item in pending if item.id not in judged]
    return f"there is no verdict on {some(missing, _PER_REVIEWER)}" if missing else None
