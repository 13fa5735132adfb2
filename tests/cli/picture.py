"""The README's picture: the live view of a real session with a scripted agent."""

import io
import re
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.cli.terminal import Terminal
from tests.kit.project import Project, system_tools

_SIZE = (92, 28)
_COLOURS = ("22262e", "f07178", "8fd18a", "e8c27a", "6fb3f2", "c792ea", "6fd0d8", "d8dee9")
_ANSI = [tuple(bytes.fromhex(colour)) for colour in _COLOURS]
_THEME = TerminalTheme(_ANSI[0], _ANSI[7], _ANSI)
_TASKS = [
    {"id": "model", "title": "Define notes, tags and their validation"},
    {"id": "store", "title": "Keep notes in SQLite", "dependsOn": ["model"]},
    {"id": "api", "title": "Serve notes over a JSON API", "dependsOn": ["store"], "check": "test -f api.txt"},
    {"id": "search", "title": "Search by text and tag", "dependsOn": ["store"]},
    {"id": "export", "title": "Export notes as CSV", "dependsOn": ["store"]},
    {"id": "cli", "title": "Add the command line", "dependsOn": ["api", "search"]},
    {"id": "docs", "title": "Write the README", "dependsOn": ["cli"]},
]
_AGENT = """
case $LOKI_TASK_ID.$TURN in
  api.1) sleep 3; echo draft > api.draft; exit;;
  api.*) echo "Read notes/store.py"; echo "Edit notes/api.py"; await end;;
  search.*) echo "Bash pytest tests/test_search.py"; await end;;
  export.*) echo "QUESTION: Should deleted notes be part of the export?"; exit;;
esac
sleep 5; echo done > "$LOKI_TASK_ID.txt"
"""


def svg():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve(), system_tools(Path(folder, "tools")))
        project.commit({"main.py": ""})
        project.agent(_AGENT)
        try:
            project.loki("start", project.task_file(_TASKS), "--no-review", "--detach")
            with Terminal(project, "status", "--watch", size=_SIZE) as terminal:
                terminal.shows("1/7 landed")
                project.loki("inject", "Dates are ISO 8601, in UTC")
                terminal.shows("Edit notes/api.py", "test_search.py", "QUESTION", "left")
                return _drawn(terminal.raw)
        finally:
            project.loki("stop")


def _drawn(raw):
    """The view writes each picture whole, after a move to the top."""
    rows = raw.decode().rpartition("\x1b[H")[2].splitlines()
    console = Console(record=True, width=_SIZE[0], file=io.StringIO(), color_system="truecolor")
    for row in rows:
        console.print(Text.from_ansi(row), no_wrap=True)
    picture = console.export_svg(title="loki status --watch (a scripted agent)", theme=_THEME, unique_id="loki")
    return re.sub(r"@font-face \{.*?\}", "", picture, flags=re.S)
