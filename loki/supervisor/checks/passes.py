"""Remembers which commands have passed on which trees, so that a landing need not run them again."""

from loki.workspace.base import CommandResult

_MOST_TREES = 8


class Passes:
    def __init__(self) -> None:
        self._by_tree: dict[str, dict[str, CommandResult]] = {}
        """The tree that was used last comes last."""

    def on(self, tree: str) -> dict[str, CommandResult]:
        return dict(self._by_tree.get(tree, {}))

    def add(self, tree: str, result: CommandResult) -> None:
        self._by_tree[tree] = {**self._by_tree.pop(tree, {}), result.command: result}
        for oldest in list(self._by_tree)[:-_MOST_TREES]:
            del self._by_tree[oldest]

    def forget(self, command: str) -> None:
        """A command that has failed somewhere may depend on more than the tree."""
        for results in self._by_tree.values():
            results.pop(command, None)
