"""Finds the agents' instructions, skills and settings that the user's checkout holds and git does not track."""

import glob
from pathlib import PurePosixPath

from loki.providers import INSTRUCTION_FILES, INSTRUCTION_FOLDERS
from loki.repository.git import Git

_CHECKOUTS = ".claude/worktrees/"  # Claude Code keeps whole checkouts there


def untracked_instructions(git: Git) -> list[str]:
    """Return a pattern for each such file. Other untracked folders, such as installed packages, are not entered."""
    files = []
    folders = []
    for entry in git.paths("ls-files", "-z", "--others", "--directory"):
        path = PurePosixPath(entry)
        if set(path.parts) & set(INSTRUCTION_FOLDERS):
            folders.append(entry)
        elif path.name in INSTRUCTION_FILES:
            files.append(entry)
    if folders:  # file by file, so that a task can still add one beside them
        files += git.paths("ls-files", "-z", "--others", "--", *folders)
    return [glob.escape(file) for file in files if _CHECKOUTS not in file]
