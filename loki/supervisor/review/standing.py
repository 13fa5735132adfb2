"""What still holds of earlier verdicts now that the result has changed. The reviewer is asked only about the rest."""

from dataclasses import replace

from loki.contract.status import Standing
from loki.contract.text import clip
from loki.core import reviewing
from loki.core.commands.review import Judged
from loki.core.requirement import Judgement, RequirementRecord, Topic
from loki.store.ledger import Ledger
from loki.supervisor.review.files import ResultFiles
from loki.supervisor.review.prover import CANNOT_VERIFY, Prover
from loki.supervisor.review.weighing import failed
from loki.waiting import offload


async def rerun_proofs(ledger: Ledger, prover: Prover) -> set[str]:
    """Run each stored proof on the result. Returns the items that are now unmet beyond doubt.

    If the user has spoken since, a proof may fail because they wanted that. The reviewer decides on those.
    """
    broken = set()
    for item in ledger.state.requirements:
        if not (item.proof and item.judgement) or item.judgement.commit == prover.result:
            continue
        judgement = await _rerun(ledger, prover, item, replace(item.judgement, commit=prover.result))
        if judgement.standing is Standing.NOT_MET and not reviewing.may_overrule(ledger.state, item):
            broken.add(item.id)
        ledger.apply(Judged(item.id, judgement))
    return broken


async def to_ask(ledger: Ledger, files: ResultFiles, done: set[str]) -> list[RequirementRecord]:
    """The items that need a verdict, other than those that have had one in this round."""
    state = ledger.state
    due = {item.id for item in reviewing.unsettled(state)} - done
    read = [item for item in state.requirements if item.standing is Standing.READ and item.id not in done]
    due |= {item.id for item in read if await offload(_has_changed, item, files)}
    if due:  # a note binds all work, whichever files were cited for it, and one more item costs little
        due |= {item.id for item in read if item.topic is Topic.NOTE and _judged_on(item) != state.tip}
    return [item for item in state.requirements if item.id in due]


async def _rerun(ledger: Ledger, prover: Prover, item: RequirementRecord, stored: Judgement) -> Judgement:
    assert item.proof
    result = await prover.run(item.id, item.proof, prover.result)
    if result.passed:
        return stored
    if item.archived and not (await prover.run(item.id, item.proof, ledger.state.base)).passed:
        return Judgement(Standing.OVERRULED, "Your own commits have changed this since the merge.", prover.result)
    if result.code == CANNOT_VERIFY:
        evidence = f"Its proof cannot run on this machine now. {clip(result.output, 600)}".strip()
        return Judgement(Standing.UNVERIFIED, evidence, prover.result)
    return failed(replace(stored, evidence="Its proof passed on an earlier result, and fails now."), item.proof, result)


def _judged_on(item: RequirementRecord) -> str | None:
    return item.judgement.commit if item.judgement else None


def _has_changed(item: RequirementRecord, files: ResultFiles) -> bool:
    """A verdict from before there were proofs names no commit, and counts for nothing."""
    commit = _judged_on(item)
    if not (commit and item.judgement):
        return True
    return not files.changed_since(commit).keys().isdisjoint(item.judgement.files)
