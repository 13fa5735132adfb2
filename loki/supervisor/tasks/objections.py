"""What keeps an agent's work from the checks. Every call here blocks."""

from loki.contract.text import some
from loki.core.commands.tasks import Rejection
from loki.core.task import Challenge, TaskRecord
from loki.prompts.text import block, bullets, template
from loki.workspace.base import Snapshot


def to_files(snapshot: Snapshot, task: TaskRecord) -> Rejection | None:
    if snapshot.with_markers:
        paths = some(snapshot.with_markers, 50)
        return Rejection("conflict", f"Conflict markers are left in {paths}.", template("markers", paths=paths))
    if snapshot.submodules:
        paths = some(snapshot.submodules)
        detail = f"It edits the submodule {paths}, where no change can land."
        return Rejection("sent-back", detail, template("submodule", paths=paths))
    if snapshot.compiled and Challenge.COMPILED not in task.progress.challenges:
        paths = some(snapshot.compiled, 20)
        detail = f"It adds compiled files: {paths}."
        return Rejection("sent-back", detail, template("compiled", paths=paths), True, Challenge.COMPILED)
    return None


def to_flags(task: TaskRecord) -> Rejection | None:
    if not task.flags or Challenge.WEAKENED in task.progress.challenges:
        return None
    findings = block("findings", bullets([f"It {flag}" for flag in task.flags]))
    detail = f"It {'; '.join(task.flags)}."
    return Rejection("sent-back", detail, template("weakened", findings=findings), True, Challenge.WEAKENED)
