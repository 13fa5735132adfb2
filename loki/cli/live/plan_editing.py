"""Opens a plan that waits for approval in the user's editor."""

import os
import shlex
import sys
import tempfile
from pathlib import Path

from loki.cli import asking, output, visiting
from loki.client import Client
from loki.contract.errors import LokiError
from loki.views import notices

_HEADING = "# Change, add or delete tasks, requirements and checks. Then save and quit: you see the plan again.\n"
_UNCHANGED = "The plan is as it was."


def edit(client: Client, session_id: str) -> str:
    """Return what has come of it. An edit with a mistake in it is kept for the user to correct."""
    original = _HEADING + client.plan_text(session_id)
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="loki-") as folder:
        file = Path(folder, "plan.yaml")
        file.write_text(original, encoding="utf-8")
        while True:
            if code := _open(editor, file):
                return f"{_UNCHANGED} The editor `{editor}` exited with code {code}; `$EDITOR` names another."
            text = file.read_text(encoding="utf-8", errors="replace")
            if text == original:
                return _UNCHANGED
            try:
                return client.edit_plan(text, session_id).message
            except LokiError as error:
                output.show(notices.failure(error), sys.stderr)
            if asking.choice("[e]dit it again, or [d]rop your edit?", ("e", "d")) == "d":
                return _UNCHANGED


def _open(editor: str, file: Path) -> int:
    """As with git, the variable may hold arguments, and an editor that fails calls the edit off."""
    return visiting.run(["/bin/sh", "-c", f"{editor} {shlex.quote(str(file))}"], Path.cwd(), dict(os.environ))
