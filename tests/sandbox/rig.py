"""Runs a shell script as a session would, in a worktree's fence and environment, but with no session."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from loki.contract.settings import Settings
from loki.repository.repo import Repo
from loki.sandbox import spawning
from loki.workspace.confinement import Confinement, Purpose

FENCES = ["bubblewrap", "landlock"] if sys.platform == "linux" else ["seatbelt"]


class Rig:
    def __init__(self, project, fence):
        self.project = project
        self.fence = fence
        self.settings = {}
        self.sandbox = {}
        self._confinement = None

    @property
    def confinement(self):
        """It is made on first use, from the settings and the environment of that moment."""
        if not self._confinement:
            settings = Settings(**self.settings, sandbox={"fence": self.fence, **self.sandbox})
            root = self.project.root
            self._confinement = Confinement(
                "0a1b2c3d", Repo(root, root / ".git"), settings, self.project.folder / "run"
            )
        return self._confinement

    def place(self, name="1"):
        folder = self.project.home / "loki/worktrees" / name
        (folder / "app").mkdir(parents=True, exist_ok=True)
        return SimpleNamespace(name=name, path=folder / "app", private=folder / "env")

    def spec(self, purpose=Purpose.WORKER, name="1", needs=None):
        return self.confinement.spec(self.place(name), purpose, needs)

    def run(self, script, purpose=Purpose.WORKER, name="1", needs=None):
        """Its stderr is part of its stdout."""
        spec = self.spec(purpose, name, needs)
        with ThreadPoolExecutor(1) as thread:
            process = thread.submit(spawning.start, ["/bin/sh", "-c", script], spec, True).result()
        output, _ = process.communicate(timeout=100)
        return subprocess.CompletedProcess(script, process.returncode, output.decode(errors="replace"))

    def output(self, script, *args, **how):
        """The output of a script that must pass."""
        done = self.run(f"set -e\n{script}", *args, **how)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def close(self):
        if self._confinement:
            self._confinement.close()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
