"""Finds the best fence that works on this machine."""

import sys

from loki.contract.errors import ErrorCode, LokiError
from loki.sandbox.rules import Fence
from loki.sandbox.seatbelt import Seatbelt

_COVERS = "Writes stay in the worktree, its temp folder and the package caches, and your credentials cannot be read."


def choose(wanted: str = "auto") -> Fence:
    """The first fence that works, or the one of that name. It starts a process, so keep it off the event loop."""
    problems = []
    for fence in _candidates():
        if wanted not in ("auto", fence.name.lower()):
            continue
        problem = fence.problem()
        if not problem:
            return fence
        problems.append(problem)
    cause = " ".join(problems) or f"This system has no {wanted}."
    raise LokiError(ErrorCode.SANDBOX_NOT_AVAILABLE, f"There is no fence. {cause}", _way_round(wanted))


def describe(fence: Fence) -> str:
    """The fence's name, what it covers and what it does not."""
    text = f"The fence is {fence.name}. {_COVERS}"
    if limits := fence.limits():
        text += f" Its limits: {'; '.join(limits)}."
    best = _candidates()[0]
    if fence.name != best.name:
        text += f" {best.name} does not have them. {best.problem() or ''}"
    return text.strip()


def _candidates() -> list[Fence]:
    if sys.platform == "linux":
        # The library for Landlock is installed on Linux only.
        from loki.sandbox.bubblewrap import Bubblewrap
        from loki.sandbox.landlock import Landlock

        return [Bubblewrap(), Landlock()]
    return [Seatbelt()]


def _way_round(wanted: str) -> str:
    if wanted != "auto":
        return "Remove `[sandbox] fence` from your settings, or run without a fence by passing `--no-sandbox`."
    if sys.platform == "linux":
        return "Install the `bubblewrap` package and allow it user namespaces, or pass `--no-sandbox`."
    return "Start Loki outside any other sandbox, or pass `--no-sandbox`."
