"""Tells from a failed command's output that it needs something which the user's checkout has and a worktree lacks."""

import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from loki.contract.text import some
from loki.repository.git import Git
from loki.waiting import offload
from loki.workspace import included
from loki.workspace.base import Lack

_ENV_FILE = re.compile(r"(?:.*/)?(?:\.env(?:\.[\w.-]+)?|[\w-]+\.env)")
_MISSING_IN_PYTHON = re.compile(r"No module named '([\w.]+)'|cannot import name '(\w+)' from (?:[a-z ]+)?'([\w.]+)'")
_MISSING_IN_NODE = re.compile(r"Cannot find module '[./][^']*?([^'/]+)'")
_ASSIGNMENT = re.compile(r"""\b(\w+)["']? *[=:] *["']?([^\s"']*)""")
_LONGEST_READ = 100_000
_DATABASE_NAME = re.compile(r"DATABASE|(?:^|_)DB(?:_|$)|POSTGRES|^PG|MYSQL|MONGO|REDIS", re.I)
_DATABASE_URL = re.compile(r"(?:jdbc|postgres|mysql|mariadb|mongodb|redis|mssql|sqlserver|sqlite)[\w+]*:", re.I)


class Site(NamedTuple):
    """What a command has around it in a worktree."""

    parent: str
    """The path of the folder above."""
    paths: set[str]
    """Those at the top, those asked about, and as `../NAME` those beside."""
    variables: set[str]


def survey(worktree: Path, asked: list[str], variables: Iterable[str]) -> Site:
    inside = [*os.listdir(worktree), *(path for path in asked if os.path.lexists(worktree / path))]
    beside = [f"../{name}" for name in os.listdir(worktree.parent)]
    return Site(str(worktree.parent), {*inside, *beside}, set(variables))


async def find(git: Git, output: str, survey: Callable[[list[str]], Awaitable[Site]]) -> Lack | None:
    """`git` is the checkout's, and `survey` looks at the worktree. Nothing is run in the checkout."""
    suspects = await offload(_suspects, git, output)
    return await offload(_find, git, suspects, await survey(suspects), output)


def _find(git: Git, suspects: list[str], site: Site, output: str) -> Lack | None:
    declined = {line[1:] for line in included.lines(git.cwd) if line.startswith("!")}
    for path in suspects:
        if declined.isdisjoint((path, f"/{path}")) and path not in site.paths:
            if not _ENV_FILE.fullmatch(path):
                return _of_file(path, [], _assignments_in(git.cwd / path))
            values = _values_in(git.cwd / path)
            names = [name for name in values if name not in site.variables and _names_variable(output, name)]
            if names or _names_file(output, Path(path).name):
                return _of_file(path, names, values)
    for folder in _neighbours(git.cwd, site, output):
        if folder not in declined:
            what = f"{folder}, a folder beside your checkout"
            return Lack(what, f"Add the line `{folder}` to {included.FILE} to give each worktree a copy.", f"!{folder}")
    return None


def _suspects(git: Git, output: str) -> list[str]:
    """The ignored `.env` files and missed modules. Those for tests come first, since they are the safest to advise."""
    ignored = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    modules = _missing_modules(output)
    found = [path for path in ignored if _ENV_FILE.fullmatch(path) or f"/{path}".endswith(modules)]
    found = [path for path in found if os.access(git.cwd / path, os.R_OK)]
    return sorted((path for path in found if (git.cwd / path).is_file()), key=lambda path: "test" not in path)


def _missing_modules(output: str) -> tuple[str, ...]:
    """How the path of a module would end that could not be imported."""
    endings = []
    for module, name, package in set(_MISSING_IN_PYTHON.findall(output)):
        dotted = module or f"{package}.{name}"
        endings.append(f"/{dotted.replace('.', '/')}.py")
    for name in set(_MISSING_IN_NODE.findall(output)):
        endings += [f"/{name}{suffix}" for suffix in ("", ".js", ".ts", ".json")]
    return tuple(endings)


def _assignments_in(module: Path) -> dict[str, str | None]:
    with module.open(encoding="utf-8", errors="replace") as stream:
        return dict(_ASSIGNMENT.findall(stream.read(_LONGEST_READ)))


def _values_in(file: Path) -> dict[str, str | None]:
    from dotenv import dotenv_values  # slow to import, and needed only after a failure

    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return dotenv_values(stream=stream, interpolate=False)


def _names_variable(output: str, name: str) -> bool:
    """A plain word such as DEBUG counts only in quotes or as a variable. Pydantic prints names in small letters."""
    word = re.escape(name)
    if "_" in name and re.search(rf"\b{word}\b", output):
        return True
    return bool(re.search(rf"""['"]{word}['"]|(?:env\.|\$){word}\b|\b(?i:{word})\n[E ]*Field required""", output))


def _names_file(output: str, name: str) -> bool:
    """`process.env` is no file, and dotenv's own greeting is no complaint."""
    mention = re.compile(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)")
    complaint = re.compile(r"no such file|not found|ENOENT|missing|not exist|can ?not|could not|couldn't", re.I)
    return any(mention.search(line) and complaint.search(line) for line in output.splitlines())


def _of_file(path: str, names: list[str], values: dict[str, str | None]) -> Lack:
    what = f"{path}, which git ignores"
    if names:
        what += f" and which sets {some(names, 3)}"
    advice = f"Add the line `/{path}` to {included.FILE} to give each worktree a copy."
    databases = [name for name in values if _DATABASE_NAME.search(name) or _DATABASE_URL.match(values[name] or "")]
    if databases:
        advice += f" Take care: it names a database ({some(databases, 3)}), which agents and tests could then change."
        advice += " It is safer to give each worktree its own with `[env]` and `setup`."
    return Lack(what, advice, f"!/{path}")


def _neighbours(checkout: Path, site: Site, output: str) -> Iterator[str]:
    beside = rf"(?:\.\.|{re.escape(site.parent)})/(?=([\w@][\w.@-]*))"
    for name in re.findall(beside, output):
        is_only_there = (checkout.parent / name).is_dir() and f"../{name}" not in site.paths
        if is_only_there and name not in site.paths:  # else `../src` is more likely the project's own
            yield f"../{name}"
