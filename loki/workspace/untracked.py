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

EXCLUDES = ["--exclude-standard", *(f"--exclude={each}" for each in (*artifacts.INSTALLED, *artifacts.THROWAWAY))]


class Untracked:
    def __init__(self, root: Path, record: Record) -> None:
        self._root, self._record = root, record

    def landable(self, paths: list[str]) -> list[str]:
        """Of these files, which git does not ignore."""

        @cache
        def barred(folder: PurePosixPath) -> bool:
            return bool(folder.name) and (self._stays(f"{folder}/") or barred(folder.parent))

        def from_setup(path: str) -> bool:
            return path in self._record.made and (artifacts.is_lock(path) or self._unchanged(path))

        wanted = (path for path in paths if path not in self._record.provided and not from_setup(path))
        return [path for path in wanted if not barred(PurePosixPath(path).parent)]

    def strays(self, git: Git) -> list[str]:
        """Untracked paths, ignored ones too, that nothing asks to keep."""
        record = self._record
        provided = set(record.provided)
        holders = {f"{folder}/" for path in (*provided, *record.made) for folder in PurePosixPath(path).parents}
        found, waiting = [], git.paths("ls-files", "-z", "-o", "--directory")
        for path in waiting:  # grows as it goes
            inside = any(f"{folder}/" in provided for folder in PurePosixPath(path).parents)
            if artifacts.named(path, artifacts.THROWAWAY) and path not in provided:
                found.append(path)
            elif inside or path in record.made or self._stays(path):
                continue
            elif path in holders or path in record.folders:
                waiting += self._entries(path)
            else:
                found.append(path)
        return found

    def set_aside(self, git: Git, aside: Path) -> list[str]:
        """Move away an agent's ignored files, which are no part of its commit and must not sway a check."""
        moved = []
        for stray in self.strays(git):
            path, is_folder = self._root / stray, stray.endswith("/")
            if not os.access(path.parent, os.W_OK) or (is_folder and not os.access(path, os.R_OK | os.W_OK)):
                open_up(self._root)
            if artifacts.named(stray, artifacts.THROWAWAY) or (is_folder and not any(path.iterdir())):
                remove(path)
                continue
            remove(aside / stray)
            (aside / stray).parent.mkdir(parents=True, exist_ok=True)
            path.rename(aside / stray)
            moved.append(stray)
        return moved

    def bring_back(self, aside: Path) -> None:
        if aside.is_dir():
            _move_into(aside, self._root)
            remove(aside)

    def copy_in(self, checkout: Path, patterns: list[str], save: Callable[[], None]) -> None:
        """Bring ignored files from the user's checkout. `save` keeps the record before each arrives."""
        for source in (found for pattern in patterns for found in checkout.glob(pattern.rstrip("/"))):
            relative = str(source.relative_to(checkout))
            target, entry = self._root / relative, relative + "/" * source.is_dir()
            ours = entry in self._record.provided
            if not source.exists() or not target.parent.resolve().is_relative_to(self._root):
                continue
            if os.path.lexists(target) and (not ours or source.is_dir()):
                continue
            if not ours:
                self._record.provided.append(entry)
                save()
            remove(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copytree(source, target, symlinks=True) if source.is_dir() else shutil.copy2(source, target)

    def adopt_all(self, git: Git) -> None:
        """All that is untracked now came from setup."""
        record = self._record
        listed = git.paths("status", "--porcelain", "-z", "--ignored=matching", "-unormal", "--no-renames")
        ignored = [entry[3:] for entry in listed if entry.startswith("!!")]
        ignored = [path for path in ignored if not artifacts.named(path, artifacts.THROWAWAY)]
        ignored += [each[3:] for each in listed if each[:2] == "??" and artifacts.is_install(self._root / each[3:])]
        record.provided = [path for path in dict.fromkeys([*record.provided, *ignored]) if self._exists(path)]
        for path in record.provided:
            installs.unshare(self._root / path)
        record.made = {}
        files = self.landable(git.paths("ls-files", "-z", "-o", *EXCLUDES))
        record.provided += [path for path in files if path.endswith("/")]  # a repository that it has cloned
        record.made = {path: self._stamp(path) for path in files if not path.endswith("/")}
        record.folders, waiting = [], git.paths("ls-files", "-z", "-o", "--directory")
        for path in waiting:  # grows as it goes
            if path.endswith("/") and not self._stays(path) and not artifacts.named(path, artifacts.THROWAWAY):
                record.folders.append(path)
                waiting += self._entries(path)

    def as_setup_left_them(self) -> bool:
        """A file of setup's that has been changed is no longer kept, so that it is made anew."""
        record = self._record
        if changed := [path for path in record.made if not self._unchanged(path)]:
            record.made = {path: stamp for path, stamp in record.made.items() if path not in changed}
        return not changed and all(map(self._exists, (*record.provided, *record.folders)))

    def fingerprints(self) -> dict[str, int]:
        return {path: installs.fingerprint(self._root / path) for path in self._record.provided if self._exists(path)}

    def drop_edited(self) -> list[str]:
        """Remove what was provided and has changed since it was lent, so that it is provided anew. Returns it."""
        edited = [path for path, now in self.fingerprints().items() if self._record.as_lent.get(path, now) != now]
        for path in edited:
            remove(self._root / path)
        return edited

    def _stays(self, path: str) -> bool:
        if path in self._record.provided or artifacts.named(path, artifacts.INSTALLED):
            return True
        return path.endswith("/") and artifacts.is_tagged(self._root / path)

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._root / path)

    def _entries(self, folder: str) -> list[str]:
        entries = os.scandir(self._root / folder)
        return [folder + each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries]

    def _stamp(self, path: str) -> list[int]:
        file = self._root / path
        readable = file.is_file() and os.access(file, os.R_OK)
        return [file.lstat().st_mtime_ns, zlib.crc32(file.read_bytes()) if readable else 0]

    def _unchanged(self, path: str) -> bool:
        time, checksum = self._record.made[path]
        if not self._exists(path):
            return False
        return (self._root / path).lstat().st_mtime_ns == time or self._stamp(path)[1] == checksum


def _move_into(source: Path, target: Path) -> None:
    """What is there already wins."""
    for entry in source.iterdir():
        place = target / entry.name
        if not os.path.lexists(place):
            entry.rename(place)
        elif place.is_dir() and entry.is_dir() and not place.is_symlink() and not entry.is_symlink():
            _move_into(entry, place)
