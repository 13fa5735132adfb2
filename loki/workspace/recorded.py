"""Runs a check in a worktree, and gathers its results per test and finding."""

from collections.abc import Callable
from dataclasses import replace

from loki.results.model import Results
from loki.results.recorder import Recorder
from loki.sandbox.spawning import SpawnSpec
from loki.waiting import offload
from loki.workspace.artifacts import INSTALLED
from loki.workspace.base import CommandResult
from loki.workspace.machine import Machine
from loki.workspace.worktree import Worktree


async def run(machine: Machine, worktree: Worktree, command: str, spec: SpawnSpec, keep_going: bool) -> CommandResult:
    recorder = await offload(lambda: Recorder(command, worktree.path, machine.temp_for(worktree), keep_going))
    spec = replace(spec, env=recorder.environment(spec.env))
    result = await machine.shell.run(recorder.command, spec, watch=recorder.read)

    def untracked() -> list[str]:
        return worktree.git.paths("ls-files", "-z", "-o", "-m", *(f"--exclude={pattern}" for pattern in INSTALLED))

    def finish() -> Results:
        return _without_secrets(recorder.finish(result.code, untracked), machine.shell.secrets.conceal)

    results = await offload(finish)
    return replace(result, command=command, results=Results(whole=False) if result.timed_out else results)


def _without_secrets(results: Results, conceal: Callable[[str], str]) -> Results:
    """A test's name may hold its parameters, and a finding may quote a line."""

    def each(names: frozenset[str]) -> frozenset[str]:
        return frozenset(map(conceal, names))

    return replace(
        results,
        passed=each(results.passed),
        failed=each(results.failed),
        skipped=each(results.skipped),
        findings=each(results.findings),
        unloaded=each(results.unloaded),
    )
