"""Words a commit message the way that a repository's own are worded."""

import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from loki.contract.text import one_line
from loki.repository.git import Git
from loki.repository.message import commit_message, inert

_TYPES = "build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test"
_CONVENTIONAL = re.compile(rf"({_TYPES})((?:\([^()]+\))?!?): +(\S.*)", re.I)
_COMMITLINT = re.compile(r"commitlint\.config\.\w+|\.commitlintrc(?:\.\w+)?")
_ADD = r"(?:(?:add|write|update|improve|extend) (?:an? |the |more )?)?"
# The first that matches the start of a title gives its type.
_TYPE_BY_OPENING = {
    "revert": r"undo|revert",
    "fix": r"fix|repair|correct|resolve|prevent|make .* pass",
    "docs": rf"document|{_ADD}(?:docs|documentation|readme|changelog)",
    "test": rf"{_ADD}(?:unit |integration |e2e )?tests?",
    "refactor": r"refactor|rename|extract|simplify|restructure|split|clean up",
    "perf": r"speed up|optimi[sz]e",
    "chore": r"bump|upgrade",
}
_WIDTH = 96  # commitlint allows 100, and a line may yet get a mark of two characters in front
_COMMITS_READ = 30
_FEWEST_COMMITS = 3


@dataclass(frozen=True)
class Convention:
    conventional: bool = False
    """The repository uses Conventional Commits."""
    lower_case: bool = False
    template: str | None = None

    @classmethod
    def of(cls, git: Git, base: str, template: str | None) -> Convention:
        subjects = git.paths("log", "-z", "--no-merges", f"-{_COMMITS_READ}", "--format=%s", base, "--")
        typed = [match[3] for match in map(_CONVENTIONAL.fullmatch, subjects) if match]
        if _has_commitlint(git, base):
            return cls(conventional=True, lower_case=True, template=template)
        if _are_most(typed, subjects):
            capitalised = [subject for subject in typed if subject[0].isupper()]
            return cls(conventional=True, lower_case=not _are_most(capitalised, typed), template=template)
        in_lower_case = [subject for subject in subjects if re.match(r"[a-z]+ ", subject)]
        return cls(lower_case=_are_most(in_lower_case, subjects), template=template)

    def message(self, title: str, body: str, trailers: list[str], names: Mapping[str, str]) -> str:
        """Return a whole message. `names` fills in `{task}` and `{session}`."""
        if not (self.template or self.conventional):
            return commit_message(self._cased(title), body, trailers)
        given = _CONVENTIONAL.fullmatch(title)
        kind = given[1].lower() + given[2] if given else _type_of(title)
        template = self.template or "{type}: {title}"
        if given and "{type}" in template:
            title = given[3]
        values = {"type": kind, "title": self._cased(title), **names}
        filled = re.sub(r"\{(\w+)\}", lambda field: inert(values[field[1]]), template)
        subject, *further = filter(str.strip, filled.splitlines())
        if self.conventional:
            subject = one_line(subject, _WIDTH).rstrip(". ")
            body = _wrapped(inert(body))
        message = commit_message("", body, [*further, *trailers])
        return f"{subject}\n\n{message}"  # the template's own words are the user's, and may well name an issue

    def _cased(self, title: str) -> str:
        """A name such as `API` keeps its capitals. commitlint lets it open a subject only in quotes."""
        first, space, rest = title.partition(" ")
        if not self.lower_case or not first[:1].isupper():
            return title
        if first[1:] == first[1:].lower():
            return first.lower() + space + rest
        return f"`{first}`{space}{rest}" if self.conventional else title


def _has_commitlint(git: Git, base: str) -> bool:
    names = git.paths("ls-tree", "-z", "--name-only", base)
    if any(map(_COMMITLINT.fullmatch, names)):
        return True
    if "package.json" not in names:
        return False
    try:
        package = json.loads(git.content(base, "package.json"))
    except ValueError:
        return False
    return isinstance(package, dict) and "commitlint" in package


def _are_most(some: list[str], subjects: list[str]) -> bool:
    return len(some) >= _FEWEST_COMMITS and len(some) > len(subjects) / 2


def _type_of(title: str) -> str:
    for kind, opening in _TYPE_BY_OPENING.items():
        if re.match(rf"(?:{opening})\b", title, re.I):
            return kind
    return "feat"


def _wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in text.splitlines())
