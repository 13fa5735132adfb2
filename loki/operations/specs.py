"""Reads a spec from where a command says it is: files, folders, standard input and GitHub issues."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path

from loki.contract.errors import invalid
from loki.contract.plan import Reading
from loki.contract.requests import StartOptions
from loki.contract.text import one_line
from loki.core.state import Source
from loki.forge import issues
from loki.operations import scaffold
from loki.operations.user_checkout import UserCheckout
from loki.repository.repo import Repo
from loki.spec import parts, reading
from loki.spec.parts import Part

Paths = str | Path | Sequence[str | Path] | None

_LONGEST_OUTLINE = 100_000


@dataclass(frozen=True)
class Spec:
    """A spec that has been read."""

    paths: list[Path]
    """The files and folders that were named, if they can be read again."""
    reading: Reading
    source: Source

    @property
    def prd_path(self) -> str | None:
        return str(self.paths[0]) if self.paths else None


def read(cwd: Path, repo: Repo, given: Paths, data: bytes | None, options: StartOptions) -> Spec:
    """`data` stands in for the files. With nothing named at all, the spec is `prd.md`."""
    source = Source("", options.mode, options.tag, issues=tuple(options.issues), labels=tuple(options.labels))
    if data is not None:
        return _read(repo, [parts.named(data, None, "standard input")], source)
    names = [given] if isinstance(given, str | Path) else list(given or [])
    if not names and not source.has_issues:
        names = [_default_spec(cwd, repo.root)]
    return _read(repo, [_existing(cwd, name) for name in names], source)


def read_again(repo: Repo, prd_path: str | None, source: Source) -> Spec:
    return _read(repo, [_existing(repo.root, path) for path in source.paths(prd_path)], source)


def was_touched_since(spec: Spec, moment: datetime) -> bool:
    paths = [*spec.paths, *map(Path, spec.reading.files)]
    return any(path.stat().st_mtime > moment.timestamp() for path in paths)


def _read(repo: Repo, given: Sequence[Path | Part], source: Source) -> Spec:
    paths = [each for each in given if isinstance(each, Path) and (each.is_file() or each.is_dir())]
    if any(map(repo.root.is_relative_to, paths)) and repo.head():
        raise invalid("That folder is the whole project, not a spec.", "Name the file or the folder that has the spec.")
    fetched = []
    if source.has_issues:
        fetched.append(parts.of_issues(issues.fetch(repo.root, list(source.issues), list(source.labels))))
    found = reading.read([*given, *fetched], UserCheckout(repo), source.mode, source.tag)
    if len(paths) < len(given):  # a part came from standard input or a pipe, so the whole cannot be read again
        paths = []
        source = replace(source, issues=(), labels=())
    source = replace(
        source,
        digest=_digest(found),
        more_paths=tuple(os.path.relpath(path, paths[0].parent) for path in paths[1:]),
        files=tuple(os.path.relpath(path, repo.root) for path in found.files),
        attachments=tuple(found.attachments),
        open_issues=tuple(found.issues),
        is_imported=found.plan is not None,
    )
    return Spec(paths, found, source)


def _digest(found: Reading) -> str:
    """A value that changes when any file of the spec is edited."""
    digest = sha256(found.model_dump_json(include={"text", "plan"}).encode())
    for name, data in found.attachments.items():
        digest.update(name.encode() + sha256(data).digest())
    return digest.hexdigest()


def _existing(cwd: Path, name: str | Path) -> Path:
    """The whole path of a file or folder that the user named. A link keeps its own name."""
    path = cwd / name
    try:
        size = path.stat().st_size
        if path.is_file() and size < _LONGEST_OUTLINE and scaffold.is_outline(path.read_bytes()):
            raise invalid(f"{path.name} is still the outline from `loki init`.", "Replace its <parts> with your own.")
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else "that is no path"
        raise invalid(f"{one_line(str(name))} cannot be read: {why}.", _what_was_meant(cwd, str(name))) from None
    if path.is_dir():
        return path.resolve()
    return path.parent.resolve() / path.name if path.is_file() else path


def _default_spec(cwd: Path, root: Path) -> Path:
    if found := scaffold.default_spec(cwd) or scaffold.default_spec(root):
        return found
    raise invalid("There is no prd.md here.", "Name a spec with `loki start FILE`, or get an outline from `loki init`.")


def _what_was_meant(cwd: Path, given: str) -> str:
    if near := get_close_matches(given[:200], os.listdir(cwd), n=1, cutoff=0.75):
        return f"Did you mean {near[0]}?"
    if " " in given or not Path(given).suffix:
        return 'Give the path of a spec file. For a request in words, use `loki prompt "..."`.'
    return "Give the path of a spec file."
