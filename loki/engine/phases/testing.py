"""The first half of the testing phase: every check, on a fresh checkout of the result."""

import asyncio

from loki.contract.plan import TaskSpec
from loki.contract.status import TaskStatus
from loki.contract.text import clip, one_line
from loki.engine.agents.briefing import block, template
from loki.engine.checks.checker import Checker, Trial
from loki.engine.checks.shell import Outcome
from loki.engine.halt import failure
from loki.engine.records.facts import BY_USER
from loki.engine.run import Run
from loki.waiting import cancel, offload
from loki.workspace.worktree import Worktree

ROUNDS = 2
_FRESH = "fresh"


async def final_checks(run: Run, checker: Checker) -> bool:
    """False if it has added tasks to repair what is red."""
    state = run.state
    tasks = [task for task in state.tasks if not task.progress.archived]
    # Skipping a repair is how the user waives a check.
    waived = {task.check for task in tasks if task.progress.origin == "repair" and task.error == BY_USER}
    shared = [check.command for check in state.checks or []]
    unproved = [task for task in tasks if task.status is TaskStatus.COMPLETED and not task.progress.proved]
    landed = (task.check for task in unproved if task.progress.origin != "repair")
    own = [command for command in dict.fromkeys(landed) if command and command not in shared]
    if not shared and not own and not state.setup:
        return True
    await offload(run.pool.discard, _FRESH)
    worktree = await offload(run.pool.get, _FRESH, state.tip)
    setup = await checker.prepare(worktree, state.tip)
    trial = Trial(own, [setup] if setup else [])
    if not setup or setup.passed:
        trial.outcomes += [each async for each in checker.in_turn(worktree, state.tip, shared)]
        if shared and own:
            await offload(worktree.undo_edits, state.tip)
        trial.outcomes += await _side_by_side(checker, worktree, own)
    faults = [fault for fault in checker.faults(trial, final=True) if fault.command not in waived]
    passed = {outcome.command: outcome.passed for outcome in trial.outcomes}
    for check in state.checks or []:
        check.passed = passed.get(check.command)
    if not faults:
        checker.tighten(trial)
        for command in waived:
            if command and not passed.get(command, True):
                run.ledger.warn(f"`{command}` fails on the result; you skipped its repair.")
        return True
    if state.repair_rounds >= ROUNDS:
        raise failure(
            f"On a fresh checkout of the result, {clip(checker.describe(faults[0]), 1500)}"
            + run.explain(faults[0].output),
            "Run `loki resume` for more repairs, or `loki resume --check CMD` to change the checks.",
        )
    state.repair_rounds += 1
    await offload(run.pool.start_afresh)  # a repair must meet the failure that the fresh checkout has shown
    previous: list[str] = []
    for fault in faults:  # one after another: they may well have the same cause
        repair = TaskSpec(
            id=run.ledger.unused_id("repair"),
            title=f"Make `{one_line(fault.command, 60)}` pass",
            description=template("repair", output=block("check_output", checker.describe(fault))),
            depends_on=previous,
            check=None if fault.failures else fault.command,
        )
        previous = [run.ledger.add_task(repair, "repair").id]
    run.board.rebuild()
    return False


async def _side_by_side(checker: Checker, worktree: Worktree, commands: list[str]) -> list[Outcome]:
    """A red one that ran beside others runs again alone."""
    outcomes: dict[str, Outcome] = {}
    doubtful: list[str] = []
    waiting = iter(commands)

    async def lane() -> None:
        for command in waiting:
            async with checker.gate.enter() as stay:
                outcomes[command] = await checker.execute(worktree, command, None)
            if stay.crowded and not outcomes[command].passed:
                doubtful.append(command)

    lanes = [asyncio.create_task(lane()) for _ in range(min(len(commands), checker.gate.capacity()))]
    try:
        await asyncio.gather(*lanes)
    finally:
        await cancel(*lanes)
    for command in doubtful:
        outcomes[command] = await checker.execute(worktree, command, None)
    return [outcomes[command] for command in commands]
