"""Which commands hold the work to account, how high the bar is, and the repairs of a red result."""

from dataclasses import replace

from loki.contract.text import one_line, some
from loki.core import reviewing
from loki.core.commands import checks as commands
from loki.core.rules import queue
from loki.core.rules.draft import Draft, IllegalMove, rule
from loki.core.state import CheckOrigin, CheckRecord, Checks
from loki.core.task import Landed, Origin, TaskRecord


@rule.register
def _named(command: commands.CommandsNamed, draft: Draft) -> None:
    guessed = [check.command for check in draft.state.checks.shared if check.is_guessed]
    name_commands(draft, command.setup, command.checks, by_user=True)
    if dropped := [f"`{each}`" for each in guessed if not draft.state.checks.find(each)]:
        draft.emit_session("session:noted", f"Your checks replace those that were found: {some(dropped)}.")


@rule.register
def _detected(command: commands.CommandsDetected, draft: Draft) -> None:
    checks = replace(draft.state.checks, detected=True, project_has_tests=command.project_has_tests)
    found = []
    if checks.named is None:
        found += [CheckRecord(each, origin="found") for each in command.tests]
    if checks.named is None or any(check.origin == "planned" for check in checks.shared):
        found += [CheckRecord(each, origin="lint") for each in command.lints]
    if found:
        checks = replace(checks, named=(*checks.shared, *found))
    if command.setup and not checks.setup:
        found.insert(0, CheckRecord(command.setup, origin="found"))
        checks = replace(checks, setup=found[0])
    _put(draft, checks)
    if found:
        quoted = [f"`{each.command}`" for each in found]
        draft.emit_session("session:noted", f"Using the project's own commands: {some(quoted)}.")


@rule.register
def _replaced(command: commands.CommandsReplaced, draft: Draft) -> None:
    """What the user has named stays."""
    checks = draft.state.checks
    if not checks.setup or checks.setup.origin == "found":
        checks = replace(checks, setup=CheckRecord(command.setup, origin="found") if command.setup else None)
    if checks.named is None or (checks.named and all(check.is_guessed for check in checks.named)):
        found = [CheckRecord(each, origin="found") for each in dict.fromkeys(command.checks)]
        found += [CheckRecord(each, origin="lint") for each in command.lints]
        checks = replace(checks, named=tuple(found))
    _put(draft, checks)
    quoted = [f"`{each.command}`" for each in checks.with_setup]
    draft.emit_session("session:noted", f"The planner has looked for the project's commands. Using {some(quoted)}.")


@rule.register
def _lint_dropped(command: commands.LintDropped, draft: Draft) -> None:
    checks = draft.state.checks
    _put(draft, replace(checks, named=tuple(each for each in checks.shared if each.command != command.command)))
    draft.warn(f"`{command.command}` is left out of the checks, since it does not work on the base: {command.why}")


@rule.register
def _tried(command: commands.CheckTried, draft: Draft) -> None:
    if known := draft.state.checks.find(command.check.command):
        _put_check(draft, replace(command.check, origin=known.origin))


@rule.register
def _bar_raised(command: commands.BarRaised, draft: Draft) -> None:
    for seen in command.seen:
        check = draft.state.checks.find(seen.command)
        if not check or check.gate == "gating":
            continue
        if seen.passed:
            _put_check(draft, replace(check, gate="gating", old_failures=()))
            warnings = [each for each in draft.state.warnings if each.red_check != check.command]
            draft.state = replace(draft.state, warnings=tuple(warnings))
        elif check.gate == "no-regressions" and seen.failures:
            _put_check(draft, replace(check, old_failures=seen.failures))


@rule.register
def _clashed(command: commands.ChecksClashed, draft: Draft) -> None:
    if not draft.state.checks.serial:
        _put(draft, replace(draft.state.checks, serial=True))
        draft.warn(
            f"`{command.command}` failed beside other checks and passed alone, so checks now run one at a time. "
            "Set `check_jobs = 1` to start that way."
        )


@rule.register
def _result_checked(command: commands.ResultChecked, draft: Draft) -> None:
    for check in draft.state.checks.shared:
        _put_check(draft, replace(check, passed=command.passed.get(check.command)))


@rule.register
def _repairs_needed(command: commands.RepairsNeeded, draft: Draft) -> None:
    """The repairs run one after another, since the failures may well have the same cause."""
    testing = draft.state.testing
    draft.state = replace(draft.state, testing=replace(testing, repair_rounds=testing.repair_rounds + 1))
    previous: tuple[str, ...] = ()
    for repair in command.repairs:
        task = TaskRecord(
            id=draft.tasks.unused_id("repair"),
            title=f"Make `{one_line(repair.command, 60)}` pass",
            created_at=draft.now,
            description=repair.description,
            depends_on=previous,
            check=repair.command if repair.is_own_check else None,
            origin=Origin.REPAIR,
            repairs=repair.command,
        )
        queue.add(draft, task)
        previous = (task.id,)


@rule.register
def _result_tested(command: commands.ResultTested, draft: Draft) -> None:
    state = draft.state
    if state.tasks.any_open():
        raise IllegalMove("a result is tested only once no task is open")
    if command.reviewed and reviewing.unsettled(state):
        raise IllegalMove("a result passes the review only once every item is settled")
    draft.state = replace(state, testing=replace(state.testing, commit=state.tip, reviewed=command.reviewed))
    landed = [(task, task.state) for task in state.tasks if isinstance(task.state, Landed)]
    draft.put(*(replace(task, state=replace(landing, tested=True)) for task, landing in landed))


def name_commands(draft: Draft, setup: str | None, commands: list[str] | None, by_user: bool = False) -> list[str]:
    """None leaves one as it is, and a command that stays keeps what is known of it. Returns which have changed."""
    checks = draft.state.checks
    changed = []
    if setup and not (checks.setup and checks.setup.command == setup):
        checks = replace(checks, setup=CheckRecord(setup))
        changed.append("the setup")
    if commands is not None:
        known = {check.command: check for check in checks.shared}
        wanted = list(dict.fromkeys(commands))
        origin: CheckOrigin = "planned" if draft.state.plan.wanted and not by_user else "named"
        records = [replace(known.get(each) or CheckRecord(each), origin=origin) for each in wanted]
        checks = replace(checks, named=tuple(records))
        if wanted != list(known):
            changed.append("the checks")
    _put(draft, checks)
    if changed:
        draft.mark_untested()
    return changed


def _put(draft: Draft, checks: Checks) -> None:
    draft.state = replace(draft.state, checks=checks)


def _put_check(draft: Draft, new: CheckRecord) -> None:
    def latest(check: CheckRecord) -> CheckRecord:
        return new if check.command == new.command else check

    checks = draft.state.checks
    setup = checks.setup and latest(checks.setup)
    named = checks.named and tuple(map(latest, checks.named))
    _put(draft, replace(checks, setup=setup, named=named))
