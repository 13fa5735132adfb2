"""An install that is kept apart from every worktree, and its way into another one. Every call here blocks.

Nothing is linked, so what happens to one copy reaches no other.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loki.files import remove
from loki.workspace.content import is_binary, mapped
from loki.workspace.worktree import Worktree

# Both share the blocks on a file system that can, and copy them on any other.
_COPY = ("cp", "-Rpc") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")


@dataclass
class Stored:
    folder: Path
    origin: bytes
    """The folder of the worktree that it was installed in."""
    parts: list[str]
    """Its files and folders, from that folder."""
    is_from_nothing: bool
    """It was installed where nothing had run before."""
    to_rewrite: list[str] = field(default_factory=list)
    """The scripts, settings and links in it that name `origin`."""

    @classmethod
    def take(cls, worktree: Worktree, parts: list[Path], folder: Path, is_from_nothing: bool) -> Stored | None:
        """None if the install works only where it is, or holds a copy of the project's sources."""
        names = [str(part.relative_to(worktree.folder)) for part in parts]
        stored = cls(folder, _prefix(worktree), names, is_from_nothing)
        for path in _files_in(parts):
            if path.is_symlink():
                names_origin = stored.origin in os.fsencode(os.readlink(path))
            else:
                with mapped(path) as content:
                    names_origin = content.find(stored.origin) >= 0
                    is_copy = path.name == "direct_url.json" and content.find(b'"editable"') < 0
                    if names_origin and (is_copy or is_binary(content)):
                        return None
            if names_origin:
                stored.to_rewrite.append(str(path.relative_to(worktree.folder)))
        stored._copy(worktree.folder, folder)
        return stored

    @property
    def is_as_good_as_new(self) -> bool:
        """An editable install is not: it has looked at the project's layout, which may have changed since."""
        has_project = any(name.endswith((".pth", "direct_url.json")) for name in self.to_rewrite)
        return self.is_from_nothing and not has_project

    def give_to(self, worktree: Worktree) -> None:
        self._copy(self.folder, worktree.folder)
        for name in self.to_rewrite:
            path = worktree.folder / name
            if path.is_symlink():
                target = os.fsencode(os.readlink(path)).replace(self.origin, _prefix(worktree))
                path.unlink()
                path.symlink_to(os.fsdecode(target))
                continue
            mode = path.stat().st_mode
            content = path.read_bytes().replace(self.origin, _prefix(worktree))
            path.unlink()
            path.write_bytes(content)
            path.chmod(mode)

    def _copy(self, source: Path, target: Path) -> None:
        for part in self.parts:
            place = target / part
            if not place.parent.resolve().is_relative_to(target.resolve()):
                raise OSError(f"{place.parent} is a link out of the worktree")
            remove(place)
            place.parent.mkdir(parents=True, exist_ok=True)
            copied = subprocess.run([*_COPY, source / part, place], stdin=subprocess.DEVNULL, capture_output=True)
            if copied.returncode:
                remove(place)
                raise OSError(os.fsdecode(copied.stderr))


def _prefix(worktree: Worktree) -> bytes:
    return os.fsencode(f"{worktree.folder}/")


def _files_in(parts: list[Path]) -> Iterator[Path]:
    """Yield the files and links, less Python's caches: it corrects the paths in those as it loads them."""
    waiting = list(parts)
    while waiting:
        path = waiting.pop()
        if path.is_symlink() or not path.is_dir():
            yield path
        elif path.name != "__pycache__":
            waiting += path.iterdir()
