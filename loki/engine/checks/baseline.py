"""Settles which commands hold the work to account, and tries them before any worker is paid for."""

import asyncio
import re

from loki.contract.session import Check
from loki.contract.text import clip, count, some
from loki.engine.checks.checker import Checker
from loki.engine.checks.shell import Outcome
from loki.engine.halt import failure
from loki.engine.run import Run
from loki.sandbox import fence
from loki.spec import detect
from loki.waiting import cancel, offload
from loki.workspace.worktree import Worktree

_NO_SUCH_COMMAND = re.compile(
    r"^\S*python[\d.]*: (?:No module named|can't open file)|^\S*sh: .*cannot open|Missing script:|"
    r"^make: \*\*\* No (?:rule to make target '[^']*'\.|targets specified)",
    re.M,
)
_NOT_CODE = re.compile(r"\..*|loki\.toml|licen[cs]e.*|.*\.(?:md|markdown|txt|rst)", re.I)


async def establish(run: Run, checker: Checker) -> None:
    state = run.state
    if state.detected and all(check.gate != "untried" for check in state.checks_and_setup()):
        return
    async with run.borrow() as worktree:
        if not state.detected:
            await _detect(run, worktree)
        if state.setup or state.checks:
            filling = asyncio.create_task(_fill_pool(run))
            try:
                await _try_all(run, checker, worktree)
            finally:
                await cancel(filling)


async def _fill_pool(run: Run) -> None:
    """Check out the other workers' files while the base is being tried."""
    others = min(run.settings.jobs, sum(task.status.open for task in run.state.tasks)) - 1
    names = [run.pool.reserve() for _ in range(others)]
    try:
        for name in names:
            worktree = await offload(run.pool.get, name, run.state.tip)
            await offload(worktree.checkout, run.state.tip)
    finally:
        for name in names:
            run.pool.release(name)


async def _detect(run: Run, worktree: Worktree) -> None:
    state = run.state
    await offload(worktree.checkout, state.tip)
    setup, checks = detect.commands(worktree.path)
    state.detected, found = True, []
    if state.checks is None and checks:
        state.checks, found = [Check(command=command) for command in checks], list(checks)
    if setup and not state.setup:
        state.setup = Check(command=setup)
        found.insert(0, setup)
    if found:
        run.ledger.mention(f"Using the project's own commands: {some([f'`{command}`' for command in found])}.")


async def _try_all(run: Run, checker: Checker, worktree: Worktree) -> None:
    state = run.state
    empty = await offload(_is_empty, run, worktree)
    setup = await checker.prepare(worktree, state.tip)
    if state.setup and state.setup.gate == "untried":
        if setup and not setup.passed and not empty:
            raise _refusal(run, "Setup does not work", setup, "--setup")
        state.setup.gate = "not-yet" if setup and not setup.passed else "gating"
    untried = {check.command: check for check in state.checks or [] if check.gate == "untried"}
    for outcome in [each async for each in checker.in_turn(worktree, state.tip, list(untried))]:
        check = untried[outcome.command]
        if outcome.passed:
            check.gate = "gating"
        elif not empty and _cannot_run(run, outcome, worktree):
            raise _refusal(run, "A check cannot run", outcome, "--check")
        elif outcome.failures and not empty and await _are_old(run, checker, worktree, outcome):
            check.gate, check.old_failures = "no-regressions", sorted(outcome.failures)
            run.ledger.warn(
                f"`{check.command}` fails on the base: {count(len(check.old_failures), 'test')} "
                f"({some(check.old_failures, 3)}). Those may stay red; no other test may fail."
                + run.explain(outcome.output)
            )
        else:
            check.gate = "not-yet"
            where = "on the base" if state.tip == state.session.base_commit else "on what has landed"
            say = run.ledger.mention if empty else run.ledger.warn
            say(f"`{check.command}` fails {where}. It gates once it has passed, and must pass by the end.")


async def _are_old(run: Run, checker: Checker, worktree: Worktree, outcome: Outcome) -> bool:
    """A check that is added on resume must not excuse what the session itself has broken."""
    if (base := run.state.session.base_commit) == run.state.tip:
        return True
    await checker.prepare(worktree, base)
    old = (await checker.execute(worktree, outcome.command, None)).failures
    return bool(old and outcome.failures and outcome.failures <= old)


def _is_empty(run: Run, worktree: Worktree) -> bool:
    """Whether the project still waits for its scaffolding."""
    spec, root = run.state.session.prd_path, run.branch.repo.root
    paths = worktree.git.paths("ls-tree", "-r", "-z", "--name-only", run.state.tip)
    return all(_NOT_CODE.fullmatch(path) or str(root / path) == spec for path in paths)


def _cannot_run(run: Run, outcome: Outcome, worktree: Worktree) -> bool:
    if outcome.failures:
        return False
    if run.settings.sandbox.enabled and fence.refused_outside(outcome.output, worktree.path):
        return True
    return outcome.timed_out or outcome.code in (126, 127) or bool(_NO_SUCH_COMMAND.search(outcome.output[:1000]))


def _refusal(run: Run, what: str, outcome: Outcome, flag: str) -> Exception:
    return failure(
        f"{what} on the base: {outcome.verdict}.\n{clip(outcome.output, 1200)}{run.explain(outcome.output)}".strip(),
        f"Commit a fix or install what is missing and run `loki resume`, or use `loki resume {flag} CMD`.",
    )
