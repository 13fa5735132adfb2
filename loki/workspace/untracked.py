"""The untracked files of a worktree: which land, which stay, and which must be out of the way."""

import os
import shutil
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path, PurePosixPath

from loki.files import open_up, remove
from loki.repository.git import Git
from loki.workspace import artifacts, installs
from loki.workspace.record import Record

NEVER_LAND = [f"--exclude={pattern}" for pattern in (*artifacts.INSTALLED, *artifacts.THROWAWAY)]
GITIGNORE = "--exclude-per-directory=.gitignore"
"""The repository's own rules. The user's personal ones must not decide what lands."""
EXCLUDES = [GITIGNORE, *NEVER_LAND]


class Untracked:
    def __init__(self, root: Path, record: Record) -> None:
        self._root = root
        self._record = record

    def landable(self, paths: list[str]) -> list[str]:
        """Return those of these untracked files that did not come from `copy`, `setup` or an install."""

        @cache
        def is_barred(folder: PurePosixPath) -> bool:
            if not folder.name:
                return False
            return self._stays(f"{folder}/") or is_barred(folder.parent)

        return [path for path in paths if not self._was_given(path) and not is_barred(PurePosixPath(path).parent)]

    def strays(self, git: Git) -> list[str]:
        """Return the untracked paths, ignored ones too, that nothing asks to keep."""
        record = self._record
        provided = set(record.provided)
        holders = set(record.folders)
        for path in (*provided, *record.made):
            holders.update(_folders_above(path))
        found = []
        waiting = git.paths("ls-files", "-z", "--others", "--directory")
        for path in waiting:  # grows as it goes
            if artifacts.named(path, artifacts.THROWAWAY) and path not in provided:
                found.append(path)
            elif provided.intersection(_folders_above(path)) or path in record.made or self._stays(path):
                continue
            elif path in holders:
                waiting += self._entries(path)
            else:
                found.append(path)
        return found

    def set_aside(self, git: Git, aside: Path) -> list[str]:
        """Move away an agent's ignored files, which are no part of its commit and must not sway a check."""
        moved = []
        for stray in self.strays(git):
            path = self._root / stray
            is_folder = stray.endswith("/")
            is_closed = is_folder and not os.access(path, os.R_OK | os.W_OK)
            if is_closed or not os.access(path.parent, os.W_OK):
                open_up(self._root)
            if artifacts.named(stray, artifacts.THROWAWAY) or (is_folder and not any(path.iterdir())):
                remove(path)
                continue
            _make_room(aside, stray)
            path.rename(aside / stray)
            moved.append(stray)
        return moved

    def bring_back(self, aside: Path) -> None:
        if aside.is_dir():
            _move_into(aside, self._root)
            remove(aside)

    def copy_in(self, checkout: Path, patterns: list[str], save: Callable[[], None]) -> None:
        """Bring ignored files from the user's checkout. `save` keeps the record before each arrives."""
        for source in sources_of(checkout, patterns):
            target = self._root / source.relative_to(checkout)
            entry = _entry(str(source.relative_to(checkout)), source.is_dir())
            is_ours = entry in self._record.provided
            if not target.parent.resolve().is_relative_to(self._root):
                continue
            if os.path.lexists(target) and (not is_ours or source.is_dir()):
                continue
            if not is_ours:
                self._record.provided.append(entry)
                save()
            remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)

    def adopt_all(self, git: Git) -> None:
        """Record all that is untracked now as having come from `setup`."""
        record = self._record
        provided = dict.fromkeys([*record.provided, *self._ignored_or_installed(git)])
        record.provided = [path for path in provided if self._exists(path)]
        for path in record.provided:
            installs.unshare(self._root / path)
        record.made = {}
        for path in self.landable(git.paths("ls-files", "-z", "--others", *EXCLUDES)):
            if path.endswith("/"):  # a repository that setup has cloned
                record.provided.append(path)
            else:
                record.made[path] = self._stamp(path)
        record.folders = []
        waiting = git.paths("ls-files", "-z", "--others", "--directory")
        for path in waiting:  # grows as it goes
            if path.endswith("/") and not self._stays(path) and not artifacts.named(path, artifacts.THROWAWAY):
                record.folders.append(path)
                waiting += self._entries(path)

    def as_setup_left_them(self) -> bool:
        """Tell whether all of setup's files are in place. One that was changed is forgotten, to be made anew."""
        record = self._record
        changed = [path for path in record.made if not self._is_unchanged(path)]
        for path in changed:
            del record.made[path]
        return not changed and all(map(self._exists, (*record.provided, *record.folders)))

    def fingerprints(self) -> dict[str, int]:
        return {path: installs.fingerprint(self._root / path) for path in self._record.provided if self._exists(path)}

    def drop_edited(self) -> list[str]:
        """Remove and return what was provided and has changed since it was lent, so that it is provided anew."""
        edited = [path for path, now in self.fingerprints().items() if self._record.as_lent.get(path, now) != now]
        for path in edited:
            remove(self._root / path)
        return edited

    def _ignored_or_installed(self, git: Git) -> list[str]:
        """Return what git ignores, by the user's personal rules too, and the installs that it does not."""
        found = []
        options = ("--ignored=matching", "-unormal", "--no-renames", "--ignore-submodules=all")
        for entry in git.paths("status", "--porcelain", "-z", *options):
            status = entry[:2]
            path = entry[3:]
            is_ignored = status == "!!" and not artifacts.named(path, artifacts.THROWAWAY)
            if is_ignored or (status == "??" and artifacts.is_install(self._root / path)):
                found.append(path)
        return found

    def _was_given(self, path: str) -> bool:
        if path in self._record.made:
            return artifacts.is_lock(path) or self._is_unchanged(path)
        return path in self._record.provided

    def _stays(self, path: str) -> bool:
        if path in self._record.provided or artifacts.named(path, artifacts.INSTALLED):
            return True
        return path.endswith("/") and artifacts.is_tagged(self._root / path)

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._root / path)

    def _entries(self, folder: str) -> list[str]:
        with os.scandir(self._root / folder) as entries:
            return [_entry(folder + each.name, each.is_dir(follow_symlinks=False)) for each in entries]

    def _stamp(self, path: str) -> list[int]:
        """Return a file's time and checksum."""
        file = self._root / path
        checksum = 0
        if file.is_file() and os.access(file, os.R_OK):
            checksum = zlib.crc32(file.read_bytes())
        return [file.lstat().st_mtime_ns, checksum]

    def _is_unchanged(self, path: str) -> bool:
        time, checksum = self._record.made[path]
        if not self._exists(path):
            return False
        return (self._root / path).lstat().st_mtime_ns == time or self._stamp(path)[1] == checksum


def sources_of(checkout: Path, patterns: list[str]) -> list[Path]:
    """Return the files and folders in the user's checkout that the patterns of `copy` name."""
    found: list[Path] = []
    for pattern in patterns:
        found += checkout.glob(pattern.rstrip("/"))
    return [path for path in found if path.exists()]


def _entry(path: str, is_folder: bool) -> str:
    """Return a path as git lists it."""
    return f"{path}/" if is_folder else path


def _folders_above(path: str) -> list[str]:
    return [f"{folder}/" for folder in PurePosixPath(path).parents]


def _make_room(aside: Path, path: str) -> None:
    """Clear the way for `path` in a folder where an earlier turn may have left a file in the place of a folder."""
    for folder in reversed(PurePosixPath(path).parents):
        if (aside / folder).is_symlink() or not (aside / folder).is_dir():
            remove(aside / folder)
            (aside / folder).mkdir(parents=True)
    remove(aside / path)


def _move_into(source: Path, target: Path) -> None:
    """Move the entries of one folder into another. What is there already wins."""
    for entry in source.iterdir():
        place = target / entry.name
        if not os.path.lexists(place):
            entry.rename(place)
        elif place.is_dir() and entry.is_dir() and not place.is_symlink() and not entry.is_symlink():
            _move_into(entry, place)
