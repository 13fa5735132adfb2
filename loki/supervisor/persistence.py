"""Lets a step outlast the loss of the node that it runs on."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps

from loki.workspace.base import NodeLost


def outlasts_nodes[**P, T](step: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
    """The step borrows its own workspaces, and begins again from what the ledger has, as it would after a resume.

    That comes to an end, since a node that is lost too often is left out.
    """

    @wraps(step)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            with suppress(NodeLost):
                return await step(*args, **kwargs)

    return run
