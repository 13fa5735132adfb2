"""Finds the ignored files that a task has written and that its other files refer to.

`lib/` in a Python project's `.gitignore` also hides a new `web/lib/api.js`, while the file that imports it would land.
"""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path, PurePosixPath

from loki.repository.branch import Work
from loki.workspace import artifacts
from loki.workspace.content import is_binary, mapped
from loki.workspace.index import Index, file_settings
from loki.workspace.record import FILE
from loki.workspace.worktree import Worktree

_MOST_FILES = 5000  # of one ignored folder
_LARGEST_SOURCE = 2_000_000
_LARGEST_SAVED = 100_000_000
# Between two parts of a path or of a module's name: `a/b`, `a\\b`, `a.b`, `a::b`, `"a", "b"` and `from a import c, b`.
_JOINT = r"""(?:/|\\{1,2}|\.|::\{?|["']\s*[,/]\s*["']|\s+import\s[\w\s,(]{0,200}?\b)"""
_BUILT_FROM = {".js": (".ts", ".tsx"), ".css": (".scss", ".less")}
_NAMED_WITHOUT_SUFFIX = re.compile(r"|\.(?:pyi?|[cm]?[jt]sx?|json|vue|svelte|s?css|less|rs|rb|php|java|kt|scala|lua)")
"""`from django.db import models` could mean a `db.py`, but no `db.sqlite3`."""
_STANDS_FOR_ITS_FOLDER = re.compile(r"(?:index|__init__|mod)\.\w+|.*\.go")


def referred_to(worktree: Worktree, ref: str, work: Work, changes: Mapping[str, bool]) -> list[str]:
    """Return those files, and keep them in the ref `REF.ignored`, with the rest of their folders."""
    aside = worktree.aside(ref)
    strays = [stray for stray in worktree.ignored if os.path.lexists(aside / stray)]
    text = _added_text(worktree, work, changes) if strays else ""
    words = set(re.findall(r"\w+", text))
    found = []
    to_keep = []
    for stray in strays:
        files = list(islice(_files_in(aside, stray), _MOST_FILES))
        wanted = [file for file in files if _is_named(file, stray, text, words) and not _has_source(worktree, file)]
        if wanted:
            found += wanted
            to_keep += files
    if found:
        _keep(worktree, ref, work.base, to_keep)
    elif ignored_ref(ref) in worktree.branch.saved:
        worktree.branch.forget(ignored_ref(ref))
    return found


def ignored_ref(ref: str) -> str:
    return f"{ref}.ignored"


def _added_text(worktree: Worktree, work: Work, changes: Mapping[str, bool]) -> str:
    """Return the lines that the work adds, other than to lists of what to ignore."""
    added = []
    for path, is_new in changes.items():
        with mapped(worktree.path / path) as content:
            if not content or len(content) > _LARGEST_SOURCE or is_binary(content) or path.endswith("ignore"):
                continue
            lines = content[:].splitlines()
        old_lines = set() if is_new else set(worktree.git.content(work.base, path).splitlines())
        added += [line for line in lines if line not in old_lines]
    return os.fsdecode(b"\n".join(added))


def _files_in(aside: Path, stray: str) -> Iterator[str]:
    if not stray.endswith("/"):
        yield stray
    never_land = (".git", *artifacts.INSTALLED, *artifacts.THROWAWAY)
    for folder, inner_folders, names in os.walk(aside / stray):
        inner_folders[:] = sorted(name for name in inner_folders if not artifacts.named(name, never_land))
        for name in sorted(names):
            if not artifacts.named(name, never_land):
                yield os.path.relpath(os.path.join(folder, name), aside)


def _is_named(file: str, stray: str, text: str, words: set[str]) -> bool:
    """Tell whether the text names a file from the ignored folder on: `dist/api` does, and `api` could be its source."""
    path = PurePosixPath(file).relative_to(PurePosixPath(stray).parent)
    names = []
    if path.parent.parts or _NAMED_WITHOUT_SUFFIX.fullmatch(path.suffix):
        names.append((*path.parent.parts, path.stem))
    if not path.parent.parts:
        names.append((path.name,))
    elif _STANDS_FOR_ITS_FOLDER.fullmatch(path.name):
        names.append(path.parent.parts)
    for parts in names:
        may_be_there = words.issuperset(re.findall(r"\w+", " ".join(parts)))
        if may_be_there and re.search(_pattern(parts), text):
            return True
    return False


def _pattern(parts: tuple[str, ...]) -> str:
    name = _JOINT.join(re.escape(part) for part in parts)
    if len(parts) > 1 or "." in parts[0]:
        return rf"(?<![\w-]){name}(?![\w-])"
    # A bare word such as `lib` counts only as the end of a quoted path, or in an import.
    return rf"""/{name}/?["']|\b(?:import|from|use|mod)\s+[\w.:]*\b{name}\b"""


def _has_source(worktree: Worktree, file: str) -> bool:
    """Tell whether the file was probably built from one beside it, as `api.js` is from `api.ts`."""
    path = worktree.path / file
    return any(path.with_suffix(suffix).exists() for suffix in _BUILT_FROM.get(path.suffix, ()))


def _keep(worktree: Worktree, ref: str, base: str, files: list[str]) -> None:
    aside = worktree.aside(ref)
    branch = worktree.branch
    index = Index(
        worktree.folder / "index-of-ignored", aside, branch.repo.git_dir, file_settings(worktree.folder / FILE)
    )
    index.clear_lock()
    index.rebuild(base)
    tree, _refusal = index.store([file for file in files if (aside / file).lstat().st_size <= _LARGEST_SAVED])
    index.file.unlink()
    branch.keep(ignored_ref(ref), branch.wrap(tree, base))
