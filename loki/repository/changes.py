"""Reads the difference between two commits as a stream, so that Loki never holds a large file's bytes.

For a summary git does not load them either. For a patch it may load one file at a time.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loki.repository.git import Git, GitError

LARGEST_TEXT_BYTES = 8 * 1024 * 1024
"""Git takes a larger file for a binary one, so that it gives the file's size and not its lines."""


@dataclass(frozen=True)
class Changes:
    """The difference from `base` to `tip`. It comes from git's plumbing, which ignores the user's diff settings."""

    folder: Path
    base: str
    tip: str

    def is_empty(self) -> bool:
        git = Git(self.folder)
        return git.tree_of(self.base) == git.tree_of(self.tip)

    def stat(self) -> str:
        return self._text("--stat=100")

    def text(self) -> str:
        return self._text("--patch")

    def lines(self) -> Iterator[str]:
        """Yield the lines of a patch for people to read, which only names binary and very large files."""
        for line in self._stream(self._frugal_git(), "--patch"):
            yield line.decode(errors="replace").removesuffix("\n")

    def exact(self) -> Iterator[bytes]:
        """Yield the pieces of a patch for `git apply`, which holds every byte of every file."""
        return self._stream(Git(self.folder), "--binary")

    def _frugal_git(self) -> Git:
        return Git(self.folder, f"core.bigFileThreshold={LARGEST_TEXT_BYTES}")

    def _text(self, form: str) -> str:
        return b"".join(self._stream(self._frugal_git(), form)).decode(errors="replace")

    def _stream(self, git: Git, form: str) -> Iterator[bytes]:
        """Yield git's output by lines, of which only one longer than any text file comes in pieces."""
        with git.start("diff-tree", "-r", "--find-renames", form, self.base, self.tip, "--") as process:
            assert process.stdout and process.stderr
            try:
                while piece := process.stdout.readline(2 * LARGEST_TEXT_BYTES):
                    yield piece
            except BaseException:  # the reader has had enough, or is interrupted
                process.kill()
                raise
            complaint = os.fsdecode(process.stderr.read())
        if process.returncode:
            raise GitError("diff-tree", complaint)
