"""Tells a check that is red on the base, which the work may mend, from one that cannot run on this machine."""

import re

from loki.results import naming, network, tools
from loki.store.memory import Memory
from loki.workspace.base import CommandResult

_NO_SUCH_COMMAND = re.compile(
    r"^\S*python[\d.]*: (?:No module named|can't open file)|^\S*sh: .*cannot open|Missing script:|"
    r"^make: \*\*\* No (?:rule to make target '[^']*'\.|targets specified)",
    re.M,
)
_MISSING_NAME = re.compile(r"(?:No module named|cannot import name|Cannot find (?:module|package)) '([^']+)'")
_SOURCE_LINE = re.compile(r"([\w./-]+\.\w+)(?::\d+|\", line \d+)")
_NO_DATABASE = re.compile(
    r"(?:relation|database|role) \"[\w.-]+\" does not exist|no such table: \w+|Table '[\w.]+' doesn't exist"
    r"|Unknown database '[\w-]+'|password authentication failed|Access denied for user"
)
_NO_TESTS_EXIT = 5  # of pytest, and of unittest since Python 3.12


def to_running(result: CommandResult, memory: Memory) -> str | None:
    """What is wrong, as the start of a sentence, if the check cannot run."""
    found = result.results
    if host := _needed_host(result, memory):
        return f"A check cannot reach {host}, so it cannot run"
    if not result.passed and not found.failed and _does_not_start(result):
        return "A check cannot run"
    if found.collected_nothing and _should_collect(result, memory):
        return "A check cannot run, for it collects no test"
    if found.failed_tests and not found.passed and (why := _unfit_service(result)) and _is_unplanned(result, memory):
        return f"No test passes, since {why}. So a check cannot run"
    return None


def to_setup(result: CommandResult) -> str:
    """What is wrong with a setup that has failed, as the start of a sentence."""
    host = network.out_of_reach(result.output)
    return f"Setup cannot reach {host}, so it does not work" if host else "Setup does not work"


def _needed_host(result: CommandResult, memory: Memory) -> str | None:
    """Cargo, Go and Maven fetch what they need within the check. The plan may be to do without that host."""
    if result.passed or result.results.passed:
        return None
    host = network.out_of_reach(result.output)
    return host if host and host not in " ".join(_plan(memory)) else None


def _unfit_service(result: CommandResult) -> str | None:
    if service := network.refusing_service(result.output):
        return f"{service} is not running"
    if complaint := _NO_DATABASE.search(result.output):
        return f"their database is not set up ({complaint[0]})"
    return None


def _does_not_start(result: CommandResult) -> bool:
    if result.fenced_off or result.timed_out or result.code in (126, 127):
        return True
    return bool(_NO_SUCH_COMMAND.search(result.output[:1000]))


def _should_collect(result: CommandResult, memory: Memory) -> bool:
    """A project may have no tests yet, and tests may wait for code that the plan is about to write."""
    checks = memory.state.checks
    if not checks.project_has_tests:
        return False
    found_no_files = not result.results.unloaded and (result.passed or result.code == _NO_TESTS_EXIT)
    if found_no_files:
        return sum(check.origin != "lint" for check in checks.shared) == 1
    words = set(re.findall(r"\w+", " ".join(_plan(memory)).lower()))
    return not words & _culprits(result.output) and _is_unplanned(result, memory)


def _culprits(output: str) -> set[str]:
    """The names that could not be imported. Failing that, the project's own files in which loading broke."""
    if missing := _MISSING_NAME.findall(output):
        return set(re.findall(r"\w+", " ".join(missing).lower()))
    paths = [path for path in _SOURCE_LINE.findall(output) if not re.search(r"-packages/|node_modules/", path)]
    return {path.rpartition("/")[2].partition(".")[0].lower() for path in paths if not tools.is_test_code(path)}


def _is_unplanned(result: CommandResult, memory: Memory) -> bool:
    """Whether nothing asks for these tests to pass. Where no file is named, only "all tests" or "tests/" could."""
    return not naming.asked_for(result.results.failed or ["tests"], _plan(memory))


def _plan(memory: Memory) -> list[str]:
    specs = [spec.text for spec in memory.conversation.of_kind("spec")]
    return [*specs[-1:], *(f"{task.title}\n{task.description}" for task in memory.state.tasks if task.is_open)]
