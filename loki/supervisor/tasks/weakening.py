"""Flags a change that edits what checks it. Each flag reads on from "It", and the reviewer rules on it."""

from loki.core.state import Checks
from loki.core.task import TaskRecord
from loki.repository.git import Git
from loki.results import edits
from loki.supervisor.checks import changes
from loki.supervisor.tasks import overreach
from loki.workspace.base import Snapshot


def flags(git: Git, snapshot: Snapshot, task: TaskRecord, checks: Checks, commands: list[str]) -> tuple[str, ...]:
    """This blocks."""
    work = snapshot.work
    change = edits.Change(list(snapshot.changes), changes.reader(git, work.base), changes.reader(git, work.commit))
    working = [check.command for check in checks.shared if check.gate in ("gating", "no-regressions")]
    found = [*edits.to_tests(change), *edits.to_checks(change, commands, working)]
    if inherited := task.progress.inherited:  # tests that were written first are not on the base, and count as well
        found += edits.to_tests(changes.between(git, inherited.tree, work.tree))
    found += [dropped.flag for dropped in overreach.dropped_work(change, task)]
    return tuple(dict.fromkeys(found))
