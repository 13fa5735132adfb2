"""What the runs of both kinds of commit hook share."""

import re

from loki.repository import trees
from loki.repository.branch import Branch, Work
from loki.repository.hooks import Hook
from loki.workspace.base import CommandResult

_NO_PROGRAM = re.compile(r"Executable `.*` not found|: (?:command )?not found$|\bspawn \S+ ENOENT|\[ENOENT\]", re.M)


def with_own_files(branch: Branch, work: Work, source: str, hook: Hook) -> Work:
    """The work, with the hook's own files as `source` has them."""
    tree = trees.with_files_of(branch.repo.git, source, hook.files, work.tree)
    return work if tree == work.tree else branch.wrap(tree, work.base)


def cannot_run(result: CommandResult) -> bool:
    if result.passed:
        return False
    return result.timed_out or result.fenced_off or result.code in (126, 127) or bool(_NO_PROGRAM.search(result.output))
