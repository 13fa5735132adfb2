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
_HOOK_FILES = ("*.pth", "__editable__*.py", "_editable*.py")
_DESCRIBE_SECONDS = 30
_DESCRIBE = """
import sys
del sys.path[0]  # the checkout may have modules that are named like the standard ones
import json, sysconfig
print(json.dumps({
    "base": sys._base_executable,
    "executable": sys.executable,
    "version": sysconfig.get_python_version(),
    "scripts": sysconfig.get_path("scripts"),
    "site_folders": [path for path in sys.path if path.endswith("-packages")],
}))
"""


def pip_command(changed: list[str]) -> str | None:
    """The command that installs the dependencies of these changed files at the top of a project."""
    arguments = []
    for name in changed:
        if fnmatch(name, "requirements*.txt"):
            arguments += ["-r", name]
    if any(name in _PROJECT_FILES for name in changed):
        arguments += ["-e", "."]
    if not arguments:
        return None
    return f"python -m pip install -q --retries 1 {shlex.join(arguments)}"


@dataclass(frozen=True)
class Python:
    checkout: Path
    base: Path
    executable: Path
    version: str
    scripts: Path
    site_folders: list[Path]

    @classmethod
    def tied_to(cls, checkout: Path) -> Python | None:
        """The user's environment, if this is a Python project or the environment lies in it or imports from it."""
        interpreter = _interpreter(checkout)
        if not interpreter:
            return None
        if _is_python_project(checkout):
            return cls._described(interpreter, checkout)
        python = cls._described(interpreter, checkout) if _is_virtual(interpreter) else None
        if python and (python.editable_roots() or python.scripts.is_relative_to(checkout)):
            return python
        return None

    @classmethod
    def _described(cls, interpreter: Path, checkout: Path) -> Python | None:
        """The interpreter runs in the checkout, where a version manager finds its settings."""
        command = [str(interpreter), "-B", "-c", _DESCRIBE]
        try:
            answer = subprocess.run(command, cwd=checkout, capture_output=True, timeout=_DESCRIBE_SECONDS)
            facts = json.loads(answer.stdout.splitlines()[-1])
        except OSError, ValueError, IndexError, subprocess.TimeoutExpired:  # a broken one runs no check either
            return None
        return cls(
            checkout=checkout,
            base=Path(facts["base"]),
            executable=Path(facts["executable"]),
            version=facts["version"],
            scripts=Path(facts["scripts"]),
            site_folders=[Path(folder) for folder in facts["site_folders"]],
        )

    def editable_roots(self) -> list[Path]:
        """The folders, relative to the checkout, that the environment imports from."""
        roots = []
        for name, text in self._hooks().items():
            for link in self._links().finditer(text):
                target = Path("." + link["inner"])
                # A .pth file names a folder to search; an import hook names the package itself.
                roots.append(target if name.endswith(".pth") else target.parent)
        return list(dict.fromkeys(roots))

    def overlay(self, folder: Path, worktree: Path) -> None:
        """Create the worktree's thin environment in `folder`, unless it is there already."""
        settings = folder / "pyvenv.cfg"
        if settings.exists():
            return
        remove(folder)
        self._write_packages(folder / f"lib/python{self.version}/site-packages", worktree)
        self._write_programs(folder / "bin")
        settings.write_text(f"home = {self.base.parent}\ninclude-system-site-packages = false\n")

    def _write_packages(self, site: Path, worktree: Path) -> None:
        site.mkdir(parents=True)
        (site / "0-inherited.pth").write_text("".join(f"{each}\n" for each in self.site_folders))
        for name, text in self._hooks().items():
            moved = self._links().sub(lambda link: f"{worktree}{link['inner']}", text)
            (site / name).write_text(moved)

    def _write_programs(self, folder: Path) -> None:
        folder.mkdir()
        for name in ("python", "python3", f"python{self.version}"):
            (folder / name).symlink_to(self.base)
        for script in self.scripts.glob("*"):
            own = folder / script.name
            if own.exists() or not script.is_file() or not os.access(script, os.R_OK | os.X_OK):
                continue
            if self._is_run_by_this_python(script):
                command = shlex.join([str(folder / "python"), str(script)])
                own.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
                own.chmod(0o755)
            elif script.is_relative_to(self.checkout):
                own.symlink_to(script)

    def _is_run_by_this_python(self, script: Path) -> bool:
        with open(script, "rb") as file:
            start = file.read(1000)
        return start.startswith(b"#!") and os.fsencode(self.executable.parent / "python") in start

    def _hooks(self) -> dict[str, str]:
        """The text of the files through which packages extend the import path, by name."""
        hooks = {}
        for folder in reversed(self.site_folders):
            for pattern in _HOOK_FILES:
                for file in folder.glob(pattern):
                    hooks[file.name] = file.read_text(errors="replace")
        return hooks

    def _links(self) -> re.Pattern[str]:
        """Matches paths into the checkout, other than into the environment itself."""
        environment = re.escape(f"{self.scripts.parent}/")
        checkout = re.escape(str(self.checkout))
        return re.compile(f"(?!{environment}){checkout}(?P<inner>(?:/[^'\"\n]*)?)(?=['\"\n]|$)")


def _interpreter(checkout: Path) -> Path | None:
    """That of the active virtual environment, or else of the checkout's own, or else the first on the PATH."""
    found = shutil.which("python3")
    on_path = Path(found) if found else None
    if on_path and _is_virtual(on_path):
        return on_path
    for name in (".venv", "venv"):
        own = checkout / name / "bin/python3"
        if own.exists():
            return own
    return on_path


def _is_virtual(interpreter: Path) -> bool:
    return (interpreter.parent.parent / "pyvenv.cfg").exists()


def _is_python_project(checkout: Path) -> bool:
    names = (*_PROJECT_FILES, "requirements.txt")
    return any((checkout / name).exists() or any(checkout.glob(f"*/{name}")) for name in names)
