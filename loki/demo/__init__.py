"""The demo: the real engine on a small project, with a scripted agent as the `custom` provider."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from threading import Thread

from loki.contract.errors import invalid
from loki.repository import scanner
from loki.repository.git import Git
from loki.store.home import private, scanner_rules

_HERE = Path(__file__).parent
NOTICE = "This is a demo: the agent is scripted, and no model is called. Git, the checks and the fence are real."


def prepare(folder: Path | None) -> Path:
    """Make the project's folder, and set this process's environment so that none of the user's settings apply."""
    if folder is None:
        folder = Path(tempfile.mkdtemp(prefix="loki-demo-")) / "wordstat"
    folder = folder.resolve()
    _write_project(folder)
    _use_scripted_agent()
    Git(folder)("init", "-q", "--initial-branch=main")  # its own repository, even inside another
    return folder


def compile_scanner_rules() -> None:
    """A machine's first review would wait for these, so they are made while the agent works."""
    Thread(target=scanner.rules, args=(private(scanner_rules()),), daemon=True).start()


def _write_project(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise invalid(f"{folder} is not an empty folder.", "Give a new one, or none.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_HERE / "prd.md", folder / "prd.md")
    except OSError as error:
        raise invalid(f"{folder} cannot be written: {error.strerror}.", "Give another folder, or none.") from None


def _use_scripted_agent() -> None:
    for name in list(os.environ):
        if name.startswith("LOKI_") and name != "LOKI_HOME":
            del os.environ[name]
    python_folder = str(Path(sys.executable).parent)  # the project's checks call `python3`
    os.environ.update(
        LOKI_CONFIG=os.devnull,
        LOKI_PROVIDER="custom",
        LOKI_CUSTOM_COMMAND=json.dumps([sys.executable, "-I", str(_HERE / "agent.py")]),
        PATH=python_folder + os.pathsep + os.environ.get("PATH", os.defpath),
    )
