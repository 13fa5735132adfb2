"""Collects the files of a spec: those that are named, a task list's companions, and those that any of them points to.

Agents work in checkouts of a commit, so they see an uncommitted file only if it is collected here.
"""

import os
import re
from pathlib import Path
from typing import Protocol

from loki.contract.errors import invalid
from loki.contract.plan import MAX_FILE_BYTES
from loki.contract.text import may_hold_secrets, one_line
from loki.spec import parts, pictures, pointers
from loki.spec.items import named
from loki.spec.parts import DOCUMENT_SUFFIXES, MARKDOWN_SUFFIXES, Part
from loki.spec.source import blamed_on, require_short

_MAX_FILES = 200
_MAX_ALL_BYTES = 50_000_000
_MAX_POINTERS = 20_000
_REFERENCE_CHARS = 60_000
"""Of the files that a spec points to, this much goes into prompts. The rest are handed over as files."""
_COMPANIONS = (
    "prd",
    "proposal",
    "requirements",
    "bugfix",
    "spec",
    "design",
    "plan",
    "data-model",
    "research",
    "quickstart",
)
_PROJECT_DOCUMENT = re.compile(r"(?:README|CHANGELOG|CONTRIBUTING|LICENSE|AGENTS|CLAUDE|GEMINI)\b|.*\.txt$", re.I)


class Checkout(Protocol):
    """What git knows about the user's files."""

    @property
    def root(self) -> Path: ...

    def has_committed(self, path: Path) -> bool: ...

    def ignores(self, path: Path) -> bool: ...


class Gathering:
    """The parts of one spec, each once, in the order that they were found."""

    def __init__(self, checkout: Checkout) -> None:
        self.parts: list[Part] = []
        self._checkout = checkout
        self._homes = [checkout.root]
        """The folders within which the spec may point: the checkout, and those of the files that are named."""
        self._taken: set[Path] = set()
        self._text_bytes = 0
        self._all_bytes = 0
        self._reference_chars = 0
        self._missing: list[str] = []
        self._withheld: list[str] = []

    def notices(self) -> list[str]:
        withheld = "Left out, as it lies outside the project or may hold secrets; name it with the spec to include it"
        return [
            *named("The spec links to files that do not exist", list(dict.fromkeys(self._missing))),
            *named(withheld, list(dict.fromkeys(self._withheld))),
        ]

    def add(self, part: Part) -> None:
        if part.path:
            self._taken.add(_real(part.path))
        if part.path and part.is_named:
            self._homes.append(_real(part.path).parent)
        self.parts.append(part)
        self._text_bytes += len(part.text.encode(errors="replace"))
        self._all_bytes += len(part.original or b"") + sum(map(len, part.pictures.values()))
        with blamed_on("The spec"):
            require_short(self._text_bytes)
        _require_few(len(self.parts) + sum(len(each.pictures) for each in self.parts))
        if self._all_bytes > _MAX_ALL_BYTES:
            raise invalid("The spec's pictures and other files are larger than the limit of 50 MB.", "Split it.")

    def add_named(self, path: Path) -> None:
        """Adds a file or all that is in a folder."""
        if os.path.isdir(path):
            self._homes.append(_real(path))
            self._add_folder(_real(path))
        elif _real(path) not in self._taken:
            # A pipe cannot be read again, and has no folder to look in.
            kept = _real(path.parent) / path.name if os.path.isfile(path) else None
            with blamed_on(path.name):
                data = parts.read_bytes(path)
            self.add(parts.named(data, kept, self._name(kept or path)))

    def add_companions(self, task_list: Path) -> None:
        """Spec Kit, Kiro and OpenSpec keep the requirements and the design beside a list that may never name them."""
        folder = _real(task_list).parent
        beside = {path.name.lower(): path for path in folder.glob("*.[mM][dD]")}
        for stem in _COMPANIONS:
            if path := beside.get(f"{stem}.md"):
                self._add_member(path, folder)
        if "spec.md" in beside:
            self._add_folder(folder / "contracts")
        if "proposal.md" in beside:
            self._add_folder(folder / "specs")

    def follow(self, part: Part, text: str) -> None:
        """Adds the files that a part's text points to, and in turn those that they point to."""
        folder = _real(part.path).parent if part.path else self._checkout.root
        links = dict.fromkeys(pointers.links(text))
        targets = links | dict.fromkeys(pointers.mentions(text))
        if len(targets) > _MAX_POINTERS:
            raise invalid(f"{part.name} names more than the limit of {_MAX_POINTERS:,} paths.", "Split it.")
        for target in targets:
            path = self._resolve(target, folder)
            if not path:
                if target in links and target not in part.pictures and _is_document_or_picture(Path(target)):
                    self._missing.append(one_line(target, 80))
            elif path not in self._taken and self._is_wanted(path, part, target in links):
                self._add_pointed_to(path, part)

    def _add_pointed_to(self, path: Path, pointer: Part) -> None:
        if not self._may_take(path, pointer.path):
            self._withheld.append(self._name(path))
            return
        part = parts.found(path, self._name(path), is_member=False)
        part.pointed_to_by = pointer
        text = part.text
        if self._reference_chars + len(text) > _REFERENCE_CHARS:
            part.leave_out_of_prompts()
        self._reference_chars += len(part.text)
        self.add(part)
        if path.suffix.lower() in (*DOCUMENT_SUFFIXES, *parts.HTML_SUFFIXES):
            self.follow(part, text)

    def _add_folder(self, folder: Path) -> None:
        members = []
        for inside, folders, files in os.walk(folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            # Word keeps a lock file, `~$name`, beside an open document.
            members += [Path(inside, name) for name in sorted(files) if not name.startswith((".", "~$"))]
            _require_few(len(members))
        for path in members:
            self._add_member(path, folder)

    def _add_member(self, path: Path, folder: Path) -> None:
        real = _real(path)
        if real in self._taken or not os.path.isfile(real):
            return
        if self._may_take(real, folder):
            self.add(parts.found(real, self._name(real), is_member=True))
        else:
            self._withheld.append(self._name(path))

    def _resolve(self, target: str, folder: Path) -> Path | None:
        """A path is relative to the file that has it or to the checkout, and a wiki link leaves out `.md`."""
        for candidate in (folder / target, self._checkout.root / target.lstrip("/"), folder / f"{target}.md"):
            if os.path.isfile(candidate):
                return _real(candidate)
        return None

    def _is_wanted(self, path: Path, pointer: Part, is_link: bool) -> bool:
        """Agents have the committed files anyway, so of those only what is plainly meant as spec is repeated."""
        is_document_or_picture = _is_document_or_picture(path)
        is_small = path.stat().st_size <= MAX_FILE_BYTES
        if not self._checkout.has_committed(path):
            return is_link or (is_small and (is_document_or_picture or self._is_at_home(path)))
        if pointer.pointed_to_by or not is_small:
            return False
        return is_link or (is_document_or_picture and not _PROJECT_DOCUMENT.match(path.name))

    def _may_take(self, path: Path, origin: Path | None) -> bool:
        """A spec may come from someone else, so it cannot have just any of the user's files sent to a model.

        `origin` is the file or folder that leads to this one. If git ignores that too, being ignored says nothing.
        """
        suffix = path.suffix.lower()
        if suffix in pictures.SUFFIXES:
            return True
        if not self._is_at_home(path) or ".git" in path.parts:
            return False
        if suffix in MARKDOWN_SUFFIXES or self._checkout.has_committed(path):
            return True
        # A hidden folder that holds the spec too, such as `.kiro`, hides nothing.
        shared = max((os.path.commonpath([path, home]) for home in self._homes), key=len)
        if may_hold_secrets(path.relative_to(shared).as_posix()):
            return False
        if suffix in DOCUMENT_SUFFIXES or not self._checkout.ignores(path):
            return True
        return bool(origin and self._checkout.ignores(origin) and path.is_relative_to(origin.parent))

    def _is_at_home(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._homes))

    def _name(self, path: Path) -> str:
        home = next((home for home in self._homes if path.is_relative_to(home)), path.parent)
        return one_line(str(path.relative_to(home)), 300)


def _require_few(files: int) -> None:
    if files > _MAX_FILES:
        raise invalid(f"The spec has more than the limit of {_MAX_FILES} files and pictures.", "Split it.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_document_or_picture(path: Path) -> bool:
    return path.suffix.lower() in (*DOCUMENT_SUFFIXES, *pictures.SUFFIXES)
