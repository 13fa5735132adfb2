"""Starts one process, inside its fence."""

import errno
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loki.sandbox.rules import Command, Fence, Rules


@dataclass(frozen=True)
class SpawnSpec:
    """Where a child runs, and what it may reach. Without a fence the rules have no effect."""

    cwd: Path
    env: Mapping[str, str]
    fence: Fence | None = None
    rules: Rules = field(default_factory=Rules)


def start(argv: Sequence[str], spec: SpawnSpec, merge_stderr: bool) -> subprocess.Popen[bytes]:
    """Call it in a thread that does nothing else, since a fence may bind the calling thread for good."""
    command = Command(argv, spec.env, spec.cwd)
    if spec.fence:
        _require_program(command)
        command = spec.fence.enter(command, spec.rules)
    return subprocess.Popen(
        command.argv,
        cwd=command.cwd,
        env=command.env,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
        start_new_session=True,
    )


def missing_program(command: str) -> str | None:
    """The program that a shell command starts, if it is plain to see that there is none of that name."""
    word = command.split()[0]
    if not re.fullmatch(r"[\w.+-]+|/[\w./+-]+", word):
        return None
    lookup = subprocess.run(["/bin/sh", "-c", 'command -v "$0"', word], capture_output=True)
    return word if lookup.returncode else None


def _require_program(command: Command) -> None:
    """Raise what `Popen` would. A fence's own program would start, and report this as an ordinary exit code."""
    name = command.argv[0]
    path = str(command.cwd / name) if "/" in name else name
    if shutil.which(path, path=command.env.get("PATH", os.defpath)):
        return
    number = errno.EACCES if "/" in name and os.path.exists(path) else errno.ENOENT
    raise OSError(number, os.strerror(number), name)
