"""Lets a step outlast the loss of the node that it runs on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps

from loki.workspace.base import NodeLost, NowhereToRun

MOST_LOSSES = 5
"""A step or a task that loses its node so often in one run is likely the cause, as by filling the disk."""


def outlasts_nodes[**P, T](step: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """The step borrows its own workspaces, and begins again from what the ledger has, as it would after a resume."""

    @wraps(step)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(MOST_LOSSES - 1):
            with suppress(NodeLost):
                return await step(*args, **kwargs)
        try:
            return await step(*args, **kwargs)
        except NodeLost as lost:
            raise NowhereToRun(too_often(lost), "See the nodes' disks and memory, and try again.") from None

    return run


def too_often(lost: NodeLost) -> str:
    return f"The work has lost its node {MOST_LOSSES} times. {lost}"
