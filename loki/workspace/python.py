"""The user's Python environment, made to import a worktree's code instead of the checkout's.

A project that is installed editable is imported from the checkout wherever a check runs, so broken work
would pass. Each worktree gets a thin virtual environment on top of the user's packages, with those
links pointing at the worktree. What an agent installs goes there too.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from loki.files import remove

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_DESCRIBE = (
    "import sys; del sys.path[0]; import json, sysconfig as c; "
    "print(json.dumps([sys._base_executable, sys.executable, "
    "c.get_python_version(), c.get_path('scripts'), [p for p in sys.path if p.endswith('-packages')]]))"
)


def pip_command(changed: list[str]) -> str | None:
    """What installs the dependencies of these changed files at the top of a project."""
    wanted = [part for name in changed if fnmatch(name, "requirements*.txt") for part in ("-r", name)]
    wanted += ["-e", "."] * bool(set(changed) & set(_PROJECT_FILES))
    return f"python -m pip install -q --retries 1 {shlex.join(wanted)}" if wanted else None


@dataclass(frozen=True)
class Python:
    checkout: Path
    base: Path
    executable: Path
    version: str
    scripts: Path
    site_folders: list[Path]

    @classmethod
    def tied_to(cls, checkout: Path) -> "Python | None":
        """The user's environment, if this is a Python project or the environment lies in it or imports from it."""
        found = shutil.which("python3") or ""
        if not (Path(found).parent.parent / "pyvenv.cfg").exists():  # none is active
            own = [checkout / name / "bin/python3" for name in (".venv", "venv")]
            found = next((str(path) for path in own if path.exists()), found)
        is_project = any(
            next(checkout.glob(f"{depth}{name}"), None)
            for name in (*_PROJECT_FILES, "requirements.txt")
            for depth in ("", "*/")
        )
        if not found or not (is_project or (Path(found).parent.parent / "pyvenv.cfg").exists()):
            return None
        try:  # in the checkout, where a version manager finds its settings
            described = subprocess.run(
                [found, "-B", "-c", _DESCRIBE], cwd=checkout, capture_output=True, timeout=30
            ).stdout
            base, executable, version, scripts, folders = json.loads(described.splitlines()[-1])
        except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):  # a broken one runs no check either
            return None
        python = cls(checkout, Path(base), Path(executable), version, Path(scripts), [*map(Path, folders)])
        return python if is_project or python.editable_roots() or python.scripts.is_relative_to(checkout) else None

    def editable_roots(self) -> list[Path]:
        """The folders, relative to the checkout, that it imports from."""
        roots = []
        for name, text in self._hooks().items():
            for found in self._links().finditer(text):
                # A .pth file names a folder to search; an import hook names the package itself.
                roots.append(Path("." + found[1]) if name.endswith(".pth") else Path("." + found[1]).parent)
        return list(dict.fromkeys(roots))

    def overlay(self, folder: Path, worktree: Path) -> None:
        if (folder / "pyvenv.cfg").exists():
            return
        remove(folder)
        site, python = folder / f"lib/python{self.version}/site-packages", folder / "bin/python"
        site.mkdir(parents=True)
        python.parent.mkdir()
        (site / "0-inherited.pth").write_text("".join(f"{each}\n" for each in self.site_folders))
        for name, text in self._hooks().items():
            (site / name).write_text(self._links().sub(lambda found: f"{worktree}{found[1]}", text))
        for name in ("python", "python3", f"python{self.version}"):
            (python.parent / name).symlink_to(self.base)
        for script in self.scripts.glob("*"):
            own = python.parent / script.name
            if own.exists() or not script.is_file() or not os.access(script, os.R_OK | os.X_OK):
                continue
            with open(script, "rb") as file:
                start = file.read(1000)
            if start.startswith(b"#!") and os.fsencode(self.executable.parent / "python") in start:
                own.write_text(f'#!/bin/sh\nexec {shlex.join([str(python), str(script)])} "$@"\n')
                own.chmod(0o755)
            elif script.is_relative_to(self.checkout):
                own.symlink_to(script)
        (folder / "pyvenv.cfg").write_text(f"home = {self.base.parent}\ninclude-system-site-packages = false\n")

    def _hooks(self) -> dict[str, str]:
        """The files through which packages extend the import path, by name."""
        patterns = ("*.pth", "__editable__*.py", "_editable*.py")
        files = [file for folder in reversed(self.site_folders) for each in patterns for file in folder.glob(each)]
        return {file.name: file.read_text(errors="replace") for file in files}

    def _links(self) -> re.Pattern[str]:
        """Paths into the checkout, other than into the environment itself."""
        own = re.escape(f"{self.scripts.parent}/")
        return re.compile(f"(?!{own}){re.escape(str(self.checkout))}((?:/[^'\"\n]*)?)(?=['\"\n]|$)")
