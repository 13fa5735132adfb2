"""The caller's side of `loki undo`."""

from loki.contract.replies import StartSessionResponse, UndoResponse
from loki.contract.requests import UndoRequest
from loki.core import undoing
from loki.operations.starting import Starter
from loki.sessions.reading import read
from loki.store import channel
from loki.store.home import SessionFiles
from loki.store.ledger import imagine


def undo(starter: Starter, files: SessionFiles, request: UndoRequest, dry_run: bool) -> UndoResponse:
    """A live session gets the undo as one more task. An ended one runs again for it, in the background."""
    before = read(files)
    after, (message,) = imagine(before, [request])
    added = undoing.latest_undo(after, before.find_task(request.task_id).id)
    assert added
    reply = StartSessionResponse(session_id=files.id, status=before.status, message=message, launched=False)
    if dry_run:
        reply.message = f"{message} A dry run: nothing was changed."
    elif told := channel.ask(files.socket, request):
        reply.message = told["message"]
    else:
        reply = starter.undo(files, request)
    dependents = [task.id for task in undoing.dependents(after, added.undoes)]
    return UndoResponse(**dict(reply), task_id=added.id, dependents=dependents)
