"""The fence on macOS: a Seatbelt profile, applied by `sandbox-exec`. It has not been run on a Mac."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from loki.contract.text import one_line
from loki.sandbox.rules import Command, Rules

_PROGRAM = "/usr/bin/sandbox-exec"


class Seatbelt:
    name = "Seatbelt"
    own_generations = 0
    replaces_tmp = False

    def problem(self) -> str | None:
        """A profile cannot be applied inside another, so a real one is tried."""
        if not os.path.exists(_PROGRAM):
            return "This system has no sandbox-exec."
        trial = self.enter(Command(["/usr/bin/true"], {}, Path("/")), Rules())
        done = subprocess.run(trial.argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        if done.returncode:
            return f"sandbox-exec does not work here ({one_line(done.stderr, 200)})."
        return None

    def limits(self) -> list[str]:
        return [
            "/tmp cannot be written, only $TMPDIR",
            "your temp and cache folders under /var/folders are shared with your other programs",
            "a program that applies a sandbox of its own, such as a browser, must be told not to",
        ]

    def enter(self, command: Command, rules: Rules) -> Command:
        return replace(command, argv=[_PROGRAM, "-p", profile(rules, self._user_folders), *command.argv])

    @cached_property
    def _user_folders(self) -> list[Path]:
        """xcrun, clang, Swift and the Keychain write to these, whatever `TMPDIR` says."""
        folders = []
        for name in ("DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"):
            answer = subprocess.run(["/usr/bin/getconf", name], capture_output=True, text=True).stdout.strip()
            if answer:
                folders.append(Path(answer).resolve())
        return folders


def profile(rules: Rules, user_folders: Sequence[Path]) -> str:
    """Of the lines that match an operation, the last one counts."""
    rules = rules.resolved()
    temp_folders_of_the_run = [rules.tmp.parent.resolve()] if rules.tmp else []
    lines = [
        "(version 1)",
        "(allow default)",
        "(deny signal)",
        "(allow signal (target same-sandbox))",
        "(deny file-write*)",
        _line("allow file-write*", [Path("/dev"), *user_folders]),
        _line("deny file-write*", temp_folders_of_the_run),
        _line("allow file-write*", rules.writable),
        _line("deny file-write*", [path.resolve() for path in rules.protected]),
        _line("deny file-read-data", rules.hidden),
        _line("allow file-read-data", [*rules.readable, *rules.writable]),
    ]
    return "\n".join(filter(None, lines))


def _line(action: str, paths: Sequence[Path]) -> str:
    """No paths give no line, since a line without a path holds for all."""
    if not paths:
        return ""
    filters = [f"(subpath {json.dumps(str(path), ensure_ascii=False)})" for path in paths]
    return f"({action} {' '.join(filters)})"
