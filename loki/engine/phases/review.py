"""The second half of the testing phase: an agent that wrote none of the code holds it against the spec."""

from pydantic import ConfigDict, Field

from loki.contract.base import Model
from loki.contract.plan import Id, TaskSpec, Words
from loki.contract.report import RequirementResult
from loki.contract.status import Role, TaskStatus
from loki.contract.text import clip, count, one_line, some
from loki.engine.agents import briefing
from loki.engine.agents.briefing import block, bullets
from loki.engine.agents.consult import consult
from loki.engine.agents.crew import Agents
from loki.engine.halt import failure
from loki.engine.phases.testing import ROUNDS
from loki.engine.records.facts import BY_USER, DROPPED, REVIEWER
from loki.engine.run import Run
from loki.store.state import State

_AT_ONCE = 50


class Verdict(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Id
    met: bool
    evidence: Words = Field(description="The file and the test that show it, or what is missing.")
    fix: str | None = Field(default=None, description="If it is not met: what to do.")
    text: str | None = Field(default=None, description="Only for a requirement that you add.")


class Review(Model):
    requirements: list[Verdict]


def requirements(state: State) -> list[RequirementResult]:
    """The planner's, every note, and every task from the user that none of those covers."""
    known = {each.id: each for each in state.requirements}
    covered = {id for each in state.requirements for id in each.tasks}
    for task in state.tasks:
        asked = task.progress.origin in ("spec", "request") and not task.status.open
        if asked and task.id not in covered and not task.progress.archived and task.error != DROPPED:
            text = briefing.join(task.title, clip(task.description, 1500))
            known.setdefault(task.id, RequirementResult(id=task.id, text=text, tasks=[task.id]))
    for note in state.notes:
        known.setdefault(note.id, RequirementResult(id=note.id, text=note.text))
    return list(known.values())


async def review(run: Run, agents: Agents) -> bool:
    """False if it has added tasks for the gaps."""
    state = run.state
    verdicts: dict[str, Verdict] = {}
    while True:
        state.requirements = requirements(state)
        if not (batch := [each for each in state.requirements if each.id not in verdicts][:_AT_ONCE]) and verdicts:
            break
        verdicts |= {each.id: each for each in await _ask(run, agents, batch)}
        if not batch:
            break
    known = {each.id: each for each in state.requirements}
    for verdict in verdicts.values():
        if verdict.id not in known and not verdict.met:
            known[verdict.id] = RequirementResult(id=verdict.id, text=verdict.text or verdict.evidence)
        if verdict.id in known:
            known[verdict.id].met = verdict.met
            known[verdict.id].evidence = clip(run.ledger.secrets.conceal(verdict.evidence), 1000)
    state.requirements = list(known.values())
    gaps = [each for each in state.requirements if not each.met and not _waived(run, each)]
    if gaps and state.review_rounds >= ROUNDS:
        named = some([f"{gap.id} ({one_line(gap.text, 80)})" for gap in gaps], 5)
        raise failure(
            f"After {ROUNDS} rounds of fixes the review still finds {count(len(gaps), 'gap')}: {named}.",
            "See `loki report`. Then `loki resume` tries again, and `loki resume --no-review` accepts the result.",
        )
    state.review_rounds += bool(gaps)
    for gap in gaps:
        description = briefing.template(
            "gap", text=gap.text, evidence=gap.evidence or "", fix=verdicts[gap.id].fix or ""
        )
        spec = TaskSpec(
            id=run.ledger.unused_id("gap"),
            title=f"Meet {gap.id}: {one_line(gap.text, 70)}",
            description=description.strip(),
        )
        gap.tasks.append(run.ledger.add_task(spec, "review").id)
    run.board.rebuild()
    return not gaps


def _waived(run: Run, gap: RequirementResult) -> bool:
    """The user has skipped the last task that was to build it. The report still shows it as not met."""
    tasks = [run.ledger.tasks[id] for id in gap.tasks if id in run.ledger.tasks]
    fixes = [task for task in tasks if task.progress.origin == "review"]
    return any(task.error == BY_USER for task in fixes or tasks)


async def _ask(run: Run, agents: Agents, batch: list[RequirementResult]) -> list[Verdict]:
    ledger, state = run.ledger, run.state

    def brief() -> str:
        tasks = [task for task in state.tasks if not task.progress.archived]
        doubts = [
            f"Task {task.id} ({task.title}) was skipped. {task.error}"
            for task in tasks
            if task.status is TaskStatus.SKIPPED
        ]
        doubts += [
            f"Task {task.id} {'; '.join(task.flags)}. Its agent said: {clip(task.output or '', 600)}"
            for task in tasks
            if task.flags
        ]
        cut_short = [task for task in tasks if task.commit and task.history and task.history[-1].detail]
        doubts += [f"Task {task.id} may be half done. {one_line(task.history[-1].detail or '')}" for task in cut_short]
        return briefing.join(
            briefing.template("reviewer"),
            # Once its result is merged, the project is the user's to change, and the spec binds no more.
            briefing.spec(ledger, briefing.READER_SPEC_CHARS)
            if any(task.progress.origin == "spec" for task in tasks)
            else None,
            briefing.session_checks(ledger),
            briefing.requests(ledger),
            briefing.guidance(ledger, ledger.notes_for(REVIEWER)),
            block("doubts", clip(bullets(doubts), 20_000)),
            block("requirements", bullets([f"{each.id}: {each.text}" for each in batch])),
        )

    def objection(answer: Review) -> str | None:
        judged = {each.id for each in answer.requirements}
        missing = [each.id for each in batch if each.id not in judged]
        return f"there is no verdict on {some(missing, _AT_ONCE)}" if missing else None

    provider = run.settings.reviewer or state.session.provider
    answer = await consult(run, agents, Role.REVIEWER, provider, brief, Review, objection)
    return sorted(answer.requirements, key=lambda each: not each.met)  # of two on one item, the doubt wins
