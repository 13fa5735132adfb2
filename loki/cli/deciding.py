"""The commands that give the user a say: before the work, and after it."""

from typing import Annotated

from typer import Argument, Option

from loki.cli import output
from loki.cli.flags import Flags, with_flags
from loki.cli.foreground import Foreground
from loki.cli.options import SessionId, landed_task_ids
from loki.client import Client
from loki.contract.errors import Exit
from loki.contract.replies import StartSessionResponse, UndoResponse
from loki.contract.status import TaskStatus
from loki.views.document import GAP, paragraphs
from loki.views.pending_plan import pending_plan


@with_flags("as_json", "no_sandbox", "jobs", "budget", "max_tokens", "timeout")
def approve(
    flags: Flags,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the plan and its estimate.")] = False,
    session: SessionId = None,
) -> int:
    """Approve the plan of `start --approve`, and start the work.

    It returns at once, and the session goes on in the background. To answer with a note instead, run `loki inject`
    and then `loki resume`, which shows the new plan.

    $ loki approve --dry-run
    $ loki approve --budget 20
    """
    client = Client()
    if not dry_run:
        return Foreground(client, flags.as_json).run(lambda: client.approve(session, flags.options()), detach=True)
    found = client.pending_plan(session)
    if flags.as_json:
        output.json(found)
    else:
        output.show(pending_plan(found))
    return Exit.DONE


@with_flags("detach", "as_json", "no_sandbox")
def undo(
    flags: Flags,
    task: Annotated[str, Argument(metavar="TASK", help="The task to take out.", autocompletion=landed_task_ids)],
    dry_run: Annotated[bool, Option("--dry-run", help="Only name what depends on it.")] = False,
    session: SessionId = None,
) -> int:
    """Take a landed task out again, as a checked commit.

    An agent is called only if the revert conflicts or fails a check. The reviewer will not ask for that work again.
    A running session gets the undo as one more task, and the command returns. Any other runs until it has landed.

    $ loki undo api --dry-run
    $ loki undo api
    """
    client = Client()
    if dry_run:
        output.reply(client.undo(task, session, dry_run=True), flags.as_json)
        return Exit.DONE
    started: list[UndoResponse] = []

    def launch() -> StartSessionResponse:
        started.append(client.undo(task, session, sandbox=flags.options().sandbox))
        return started[0]

    code = Foreground(client, flags.as_json).run(launch, flags.detach, only_if_launched=True)
    if code == Exit.DONE or not _has_done_its_part(client, started[0]):
        return code
    if not flags.as_json:
        output.show([GAP, *paragraphs(f"{started[0].task_id} has landed. The rest of the session is as it was.")])
    return Exit.DONE


def _has_done_its_part(client: Client, undo: UndoResponse) -> bool:
    """An unfinished session stays unfinished, which is no failure of an undo that has landed."""
    tasks = {task.id: task.status for task in client.tasks(undo.session_id)}
    earlier = list(tasks)[: list(tasks).index(undo.task_id)]
    was_unfinished = any(tasks[id].open or tasks[id] is TaskStatus.FAILED for id in earlier)
    return was_unfinished and tasks[undo.task_id] is TaskStatus.COMPLETED
