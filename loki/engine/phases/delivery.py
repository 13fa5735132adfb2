"""The deployment and monitoring phases: only what was asked for, and only from a completed result."""

import os
from dataclasses import replace

from loki.contract.errors import LokiError, invalid
from loki.contract.settings import Settings
from loki.contract.status import Phase, Role, SessionStatus
from loki.contract.text import clip, count, duration
from loki.engine.checks import shell
from loki.engine.checks.checker import Checker
from loki.engine.checks.shell import Excerpt, Outcome
from loki.engine.halt import Halt, failure
from loki.engine.phases import pull_request
from loki.engine.records.facts import CHECKS
from loki.engine.run import Run
from loki.operations import report
from loki.repository.repo import Repo
from loki.sandbox.child import missing_program
from loki.sandbox.owner import MARKER
from loki.store.state import Delivery
from loki.waiting import offload
from loki.workspace.worktree import Worktree

_AGAIN = "`loki resume --deploy` deploys again."
# The outer shell is Loki's, so a stop ends the command. What the command leaves running is the user's: it
# has no marker, and it writes to a file, since a pipe would close under it.
_UNOWNED = f'env -u {MARKER} /bin/sh -c "$1" </dev/null >>"$0" 2>&1; exit $?'


def phases(wanted: Delivery, settings: Settings) -> dict[Phase, bool]:
    """Which of the two are requested."""
    return {
        Phase.DEPLOYMENT: bool(wanted.merge_into or wanted.pr or wanted.deploy),
        Phase.MONITORING: bool(wanted.deploy and settings.monitor.probe),
    }


def require_means(wanted: Delivery, settings: Settings, repo: Repo) -> None:
    """Found at bootstrap, not hours later."""
    if wanted.pr:
        pull_request.require_means(repo)
    if not wanted.deploy:
        return
    if not settings.deploy.command:
        raise invalid("`--deploy` has no command to run.", "Set `[deploy] command` in loki.toml.")
    for command in filter(None, (settings.deploy.command, settings.deploy.rollback, settings.monitor.probe)):
        if (program := missing_program(command)) and not settings.setup:
            raise invalid(f"`{program}` was not found, and `--deploy` needs it.", "Install it, or correct the command.")


async def deliver(run: Run, checker: Checker) -> None:
    ledger, wanted = run.ledger, run.state.delivery
    requested = phases(wanted, run.settings)
    if wanted.commit != run.state.tip:
        wanted.commit, wanted.deployment, wanted.done = run.state.tip, "none", []
    if requested[Phase.DEPLOYMENT]:
        with ledger.phase(Phase.DEPLOYMENT) as info:
            try:
                await _publish(run)
            except LokiError as error:
                raise failure(error.cause, error.next_step) from None
            if wanted.deploy:
                await _deploy(run, checker)
            info.detail = " ".join(wanted.done)
    if requested[Phase.MONITORING]:
        await run.unpaused()
        with ledger.phase(Phase.MONITORING) as info:
            if wanted.deployment != "probed":
                await _monitor(run, await _checkout(run, checker))
            info.detail = wanted.done[-1]


async def _publish(run: Run) -> None:
    wanted, repo, branch = run.state.delivery, run.branch.repo, run.branch.name
    if wanted.pr:
        account = report.build(run.state)
        account.status.session = account.status.session.model_copy(update={"status": SessionStatus.COMPLETED})
        _did(run, f"Pull request: {await pull_request.open(run, account)}")
    if target := wanted.merge_into:
        if await offload(repo.branch) != target:
            raise failure(
                f"Your checkout has left {target}, so nothing was merged.",
                "Run `loki merge` where it belongs.",
            )
        if "loki.toml" in await offload(repo.incoming, run.state.tip):
            raise failure(
                "The result changes loki.toml, which says what Loki runs, so it is not merged unread.",
                "See `loki diff`, then run `loki merge` and `loki resume`.",
            )
        await offload(repo.merge, branch, run.state.tip)
        _did(run, f"Merged into {target}.")


async def _deploy(run: Run, checker: Checker) -> None:
    wanted, command = run.state.delivery, run.settings.deploy.command
    assert command
    if wanted.deployment == "begun":
        raise failure(
            "A deployment of this result was begun earlier and did not succeed, or was cut short.",
            f"See what is live; {_AGAIN}",
        )
    if wanted.deployment == "none":
        worktree = await _checkout(run, checker)
        wanted.deployment = "begun"
        run.ledger.save()
        outcome = await _users_command(run, worktree, command)
        if not outcome.passed:
            raise await _roll_back(run, worktree, "The deployment", outcome)
        wanted.deployment = "live"
        _did(run, f"Deployed {run.state.tip[:7]}.")
        run.ledger.save()


async def _monitor(run: Run, worktree: Worktree) -> None:
    settings, probes = run.settings.monitor, 0
    assert settings.probe
    end = run.clock.now() + settings.window
    while (left := end - run.clock.now()) > 0 or not probes:
        await run.clock.sleep(min(settings.interval, left))  # first, so that a service has time to come up
        outcome = await _users_command(run, worktree, settings.probe)
        if not outcome.passed:
            raise await _roll_back(run, worktree, "The probe", outcome)
        probes += 1
        run.ledger.phase_info(Phase.MONITORING).detail = f"{count(probes, 'probe')} passed"
    run.state.delivery.deployment = "probed"
    _did(run, f"The probe passed for {duration(settings.window)}.")


async def _roll_back(run: Run, worktree: Worktree, what: str, outcome: Outcome) -> Halt:
    run.state.delivery.deployment = "begun"
    sequel = "No rollback is configured."
    if command := run.settings.deploy.rollback:
        undone = await _users_command(run, worktree, command)
        sequel = (
            "It was rolled back."
            if undone.passed
            else f"The rollback failed too: {undone.verdict}. {clip(undone.output, 500)}"
        )
        _did(run, "Rolled back." if undone.passed else "The rollback failed.")
    reason = f"{what} failed: {outcome.verdict}. {sequel}\n{clip(outcome.output, 1500)}".strip()
    return failure(reason, f"Put it right, for instance with `loki prompt`; {_AGAIN}")


async def _checkout(run: Run, checker: Checker) -> Worktree:
    """One for each result, left as it is once it has been deployed from: a server may be serving it."""
    worktree = await offload(run.pool.get, f"deploy-{run.state.tip[:12]}", run.state.tip)
    if run.state.delivery.deployment == "none" or not worktree.intact:
        setup = await checker.prepare(worktree, run.state.tip)
        if setup and not setup.passed:
            raise failure(f"Nothing was deployed: {checker.describe(setup)}", "Run `loki resume` to try again.")
    await run.family.disown_orphans()
    return worktree


async def _users_command(run: Run, worktree: Worktree, command: str) -> Outcome:
    """Outside the fence, and with the user's own temp folder, which outlasts the session."""
    place = run.place(worktree, Role.CHECK, None, [])
    env = {name: value for name, value in place.env.items() if name not in ("TMPDIR", "LOKI_ROLE")}
    env |= {name: os.environ[name] for name in ("TMPDIR",) if name in os.environ}
    log = run.temp / "delivery.txt"
    log.touch()
    try:
        wrapper = ["/bin/sh", "-c", _UNOWNED, str(log)]
        outcome = await shell.execute(
            run, run.ledger.secrets.conceal(command), replace(place, env=env, writable=None), argv=wrapper
        )
        excerpt = Excerpt()
        with open(log, errors="replace", newline="\n") as output:
            while line := output.readline(65536):
                excerpt.add(line.removesuffix("\n"))
    finally:
        log.unlink()
    outcome.output = shell.trimmed(run, excerpt)
    run.ledger.logs.add(CHECKS, outcome.transcript)
    run.ledger.touch()
    return outcome


def _did(run: Run, what: str) -> None:
    if what not in run.state.delivery.done:
        run.state.delivery.done.append(what)
