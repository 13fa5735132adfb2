"""The red tests that the user has asked to turn green. Other old failures may stay, if the reviewer agrees."""

from loki.contract.plan import CONTEXT
from loki.contract.text import some
from loki.core.task import Landed, Origin, SkipReason
from loki.results import compare, naming
from loki.store.memory import Memory
from loki.supervisor.checks.judging import CheckRun, Fault
from loki.workspace.base import CommandResult


def asked_of(memory: Memory) -> list[str]:
    """The words of the spec and of the finished tasks. A repair or a gap only quotes a check or the reviewer."""
    tasks = [task for task in memory.state.tasks if task.binds]
    texts = [
        f"{task.title}\n{task.description.partition(CONTEXT)[0]}"
        for task in tasks
        if task.origin in (Origin.SPEC, Origin.REQUEST)
        and (isinstance(task.state, Landed) or task.was_skipped(SkipReason.NOT_NEEDED))
    ]
    specs = memory.conversation.of_kind("spec")
    if specs and any(task.origin is Origin.SPEC for task in tasks):
        texts.append(specs[-1].text)
    return texts


def unmet(run: CheckRun, memory: Memory) -> list[CommandResult]:
    """A fault for each check in which such a test is still red, or was skipped or deleted."""
    texts = asked_of(memory)
    tests_were_edited = any(task.flags for task in memory.state.tasks if task.binds)
    faults: list[CommandResult] = []
    for result in run.results:
        now = result.results
        not_green = set(now.failed - now.findings)
        if bar := run.bars.get(result.command):
            not_green |= bar.base.failed_tests & now.skipped
            if tests_were_edited:
                not_green.update(compare.never_turned_green(bar.base, now))
        if not_green and (named := naming.asked_for(not_green, texts)):
            faults.append(Fault.of(result, f"The spec or a task asks for these tests to pass: {some(named, 20)}"))
    return faults
