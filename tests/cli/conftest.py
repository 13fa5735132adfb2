import signal
import subprocess

import pytest

from loki.cli.app import run
from tests.kit.project import WRITE_OWN_FILE, Finished

HELD = f'echo "Working on $LOKI_TASK_ID"; mark "$LOKI_TASK_ID"; await go; {WRITE_OWN_FILE}'
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def loki(project, monkeypatch, capsys):
    """Runs a command in this process, which saves starting Python."""
    monkeypatch.chdir(project.root)
    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}

    def call(*args):
        try:
            return Finished(args, run(list(args)), *capsys.readouterr())
        finally:
            for each, handler in handlers.items():
                signal.signal(each, handler)

    return call
