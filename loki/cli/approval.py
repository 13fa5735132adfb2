"""Puts a plan to the person at the terminal, who approves it, edits it or answers it with a note."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from loki.cli import asking, output, visiting
from loki.client import Client
from loki.contract.errors import LokiError
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import StartOptions
from loki.views import notices
from loki.views.document import GAP
from loki.views.pending_plan import pending_plan

_QUESTION = "[a]pprove, [e]dit, send a [n]ote, or [q]uit for now?"
_APPROVE = ("a", "approve", "y", "yes")
_EDIT = ("e", "edit")
_NOTE = ("n", "note")
_QUIT = ("q", "quit")
_HEADING = "# Change, add or delete tasks, requirements and checks. Then save and quit: you see the plan again.\n"


def decide(client: Client, session_id: str, options: StartOptions | None) -> Callable[[], StartSessionResponse] | None:
    """Return what starts the run that the user's answer calls for, or None if they leave the plan for later."""
    _show(client, session_id)
    while True:
        answer = asking.choice(_QUESTION, (*_APPROVE, *_EDIT, *_NOTE, *_QUIT))
        if answer in _QUIT:
            return None
        if answer in _APPROVE:
            return partial(client.approve, session_id, options)
        if answer in _EDIT and _edit(client, session_id):
            _show(client, session_id)
        if answer in _NOTE and (note := asking.line("Your note:")):
            client.inject(note, session_id)
            return partial(client.resume, session_id, options=options)


def _show(client: Client, session_id: str) -> None:
    output.show([*pending_plan(client.pending_plan(session_id)), GAP])


def _edit(client: Client, session_id: str) -> bool:
    """Return whether the plan has changed. An edit with a mistake in it is kept for the user to correct."""
    original = _HEADING + client.plan_text(session_id)
    with tempfile.TemporaryDirectory(prefix="loki-") as folder:
        file = Path(folder, "plan.yaml")
        file.write_text(original, encoding="utf-8")
        while _open_editor(file):
            text = file.read_text(encoding="utf-8", errors="replace")
            if text == original:
                break
            try:
                output.tell(client.edit_plan(text, session_id).message)
            except LokiError as error:
                output.show(notices.failure(error), sys.stderr)
                if asking.choice("[e]dit it again, or [d]rop your edit?", ("e", "d")) == "d":
                    break
            else:
                return True
    output.tell("The plan is as it was.")
    return False


def _open_editor(file: Path) -> bool:
    """As with git, the variable may hold arguments, and an editor that fails calls the edit off."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    return visiting.run(["/bin/sh", "-c", f"{editor} {shlex.quote(str(file))}"], Path.cwd(), dict(os.environ)) == 0
