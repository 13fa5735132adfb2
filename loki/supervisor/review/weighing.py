"""Turns what a reviewer says into what Loki has seen. Nobody's word alone makes an item met."""

from dataclasses import dataclass, replace

from loki.contract.status import Kind, Standing
from loki.contract.text import clip, some
from loki.core import reviewing
from loki.core.answers import Verdict
from loki.core.requirement import Judgement, RequirementRecord, Topic
from loki.core.state import State
from loki.core.task import SkipReason
from loki.supervisor.review.files import ResultFiles
from loki.supervisor.review.prover import CANNOT_VERIFY, Prover, as_command, strict
from loki.waiting import offload
from loki.workspace.base import CommandResult

_MOST_CITED = 200
_CANNOT_START = (126, 127)


class Unusable(Exception):
    """The verdict shows nothing, and goes back to the reviewer with this reason."""


@dataclass
class Scales:
    prover: Prover
    files: ResultFiles

    async def weigh(self, state: State, item: RequirementRecord, verdict: Verdict) -> Judgement:
        """Raises `Unusable`."""
        claim = Judgement(Standing.UNVERIFIED, verdict.evidence, self.prover.result, fix=verdict.fix)
        if verdict.met is None:
            return claim
        if not verdict.met:
            return await self._gap(item, verdict, claim)
        if item.topic is Topic.DOUBT:
            return replace(claim, standing=Standing.READ)
        if verdict.overruled_by:
            return _overruled(state, item, verdict.overruled_by, claim)

        before = item.since or state.base
        cited, missing = await offload(self.files.cited, verdict, before)
        if missing:
            raise Unusable(f"it cites {some(missing)}, which the result does not have")
        claim = replace(claim, kind=item.kind_for(verdict.claimed_kind), files=tuple(cited[:_MOST_CITED]))
        if claim.kind is Kind.READ:
            return await self._read(state, item, cited, before, claim)
        if not verdict.proof:
            raise Unusable(f"it is of the kind `{claim.kind}`, and has no proof")
        return await self._proved(item.id, verdict.proof, before, claim)

    async def _gap(self, item: RequirementRecord, verdict: Verdict, claim: Judgement) -> Judgement:
        """A proof that comes with a gap counts only if it really fails."""
        claim = replace(claim, standing=Standing.NOT_MET)
        if not verdict.proof or item.topic is Topic.DOUBT:
            return claim
        result = await self.prover.run(item.id, verdict.proof, self.prover.result, should_pass=False)
        if result.passed or result.code == CANNOT_VERIFY or await self.prover.syntax_error(verdict.proof):
            return claim
        return failed(claim, verdict.proof, result)

    async def _read(
        self, state: State, item: RequirementRecord, cited: list[str], before: str, claim: Judgement
    ) -> Judgement:
        changed = await offload(self.files.changed_since, before)
        tasks = [state.tasks[id] for id in item.task_ids if id in state.tasks]
        needed_no_work = bool(tasks) and all(task.was_skipped(SkipReason.NOT_NEEDED) for task in tasks)
        if not cited:
            raise Unusable("it is of the kind `read`, and cites no file")
        if changed and not needed_no_work and changed.keys().isdisjoint(cited):
            raise Unusable("it is of the kind `read`, and cites no file that the work has changed")
        return replace(claim, standing=Standing.READ)

    async def _proved(self, item_id: str, given: str, before: str, claim: Judgement) -> Judgement:
        prover = self.prover
        proof = strict(given)
        result = await prover.run(item_id, proof, prover.result)
        if not result.passed and (await prover.run(item_id, given, prover.result, should_pass=False)).passed:
            raise Unusable("a command in its proof fails, though the last one succeeds. Begin it with `set -e`")
        if result.code == CANNOT_VERIFY:
            return replace(claim, evidence=f"Its proof cannot run on this machine. {clip(result.output, 600)}".strip())
        if result.code in _CANNOT_START:
            raise Unusable(f"its proof needs a program that a fresh checkout lacks: {clip(result.output, 600)}")
        if not result.passed:
            if error := await prover.syntax_error(proof):
                raise Unusable(f"its proof is no valid script for `sh`: {clip(error, 600)}")
            return failed(
                replace(claim, evidence=f"Its proof fails. The reviewer had seen: {claim.evidence}"), proof, result
            )
        if claim.kind is Kind.NEW:
            await self._require_new(item_id, proof, before)
        else:
            await self._require_kept(item_id, proof, before)
        return replace(claim, standing=Standing.PROVED, proof=proof)

    async def _require_new(self, item_id: str, proof: str, before: str) -> None:
        earlier = await self.prover.run(item_id, proof, before, should_pass=False)
        if earlier.passed:
            raise Unusable(f"its proof passes before the work too, on {before[:12]}, so it shows nothing new")

    async def _require_kept(self, item_id: str, proof: str, before: str) -> None:
        """What passes before and after might pass whatever the product does. So it must fail without the product."""
        earlier = await self.prover.run(item_id, proof, before)
        if not earlier.passed:
            output = clip(earlier.output, 600)
            raise Unusable(
                f"it is of the kind `keeps`, but its proof fails before the work, on {before[:12]}: {output}"
            )
        nothing = await offload(lambda: self.files.nothing)
        self.prover.get_ready(nothing, with_setup=False)
        if (await self.prover.run(item_id, proof, nothing, should_pass=False)).passed:
            raise Unusable("its proof passes in an empty folder too, so it does not use the product")


def failed(claim: Judgement, proof: str, result: CommandResult) -> Judgement:
    output = f"{result.verdict}.\n{result.output}".strip()
    return replace(claim, standing=Standing.NOT_MET, proof=as_command(proof), output=output)


def _overruled(state: State, item: RequirementRecord, by: str, claim: Judgement) -> Judgement:
    allowed = reviewing.may_overrule(state, item)
    if by not in allowed:
        choices = f"only {some(allowed, 20)} could" if allowed else "the user has said nothing since"
        raise Unusable(f"`{by}` cannot overrule it: {choices}")
    return replace(claim, standing=Standing.OVERRULED, evidence=f"Overruled by {by}. {claim.evidence}")
