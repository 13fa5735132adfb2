"""Finds the part of `setup` that a copy of its files can stand for. Every call here blocks.

That part runs known installers and nothing that Loki cannot see through. All else may start a service, fill a database
or build from the sources, so it runs in each worktree.
"""

import json
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from loki.repository.git import Git
from loki.results import steps
from loki.workspace import artifacts

_INSTALLER = re.compile(
    r"(?:npm (?:ci|install|i)|pnpm (?:install|i)|bun install|yarn(?: install|(?= -|$))"
    r"|uv (?:sync|venv|pip install|pip sync)|poetry install|pdm (?:install|sync)|pipenv (?:install|sync)"
    r"|\S*python[\d.]* -m (?:pip install|venv)|\S*pip3? install)(?: |$)"
)
_HARMLESS = re.compile(
    r"(?:cd|set|export|echo|printf|true|:|test|\[|sleep|mkdir|touch|cat|cp|rm|chmod|corepack enable"
    r"|(?:\.|source) \S*/activate|(?:npx )?(?:husky|patch-package|only-allow))(?: |$)"
)
_SCRIPT = re.compile(r"(?:(?:ba)?sh +(?:-\w+ +)*|(?=\./))([\w./-]+)$")
_ASSIGNMENT = re.compile(r"\w+=")
_OPERATOR = re.compile(r"[;&|()\n]+")
_PER_WORKTREE = re.compile(r"LOKI_|\$\{?(?:PORT|PWD|TMPDIR|COMPOSE_PROJECT_NAME|RANDOM|\$|\()|`")
_LIFE_CYCLE = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_ALSO_READ = re.compile(
    r"\.(?:npmrc|nvmrc|yarnrc.*|pnpmfile.*|python-version|tool-versions)|(?:uv|poetry|bunfig)\.toml"
    r"|.*\.(?:patch|whl|tgz)|.*(?:requirements|constraints).*\.(?:txt|in)"
)
_DEEPEST = 4


@dataclass(frozen=True)
class Recipe:
    install: str
    """The start of `setup`, or all of it."""
    rest: str
    key: str
    """It differs whenever the install may."""
    uses_pip: bool


def read(setup: str, root: Path, git: Git, own_variables: Collection[str], has_teardown: bool) -> Recipe | None:
    """None if no part can be shared. A `teardown` says that there are effects, so then only installers are trusted."""
    reader = _Reader(root, own_variables)
    install = setup
    rest = ""
    if has_teardown or not reader.is_plain(setup):
        reader = _Reader(root, own_variables)
        chain = steps.split(setup)
        leading = 0
        while leading < len(chain) and reader.is_installer(chain[leading]):
            leading += 1
        install = " && ".join(chain[:leading])
        rest = " && ".join(chain[leading:])
    if not install:
        return None
    entries = [entry for entry in git.paths("ls-files", "-z", "--stage") if reader.reads(entry.partition("\t")[2])]
    manifests = [entry.partition("\t")[2] for entry in entries if entry.endswith("package.json")]
    if not all(map(reader.has_plain_scripts, manifests)):
        return None
    key = sha256(ascii([install, entries]).encode()).hexdigest()[:16]
    return Recipe(install, rest, key, uses_pip=any(re.fullmatch(r"\S*pip3?", word) for word in reader.words))


@dataclass
class _Reader:
    root: Path
    own_variables: Collection[str]
    words: set[str] = field(default_factory=set)
    """The words of the commands that have been read. Any of them may name a file."""

    def is_installer(self, step: str) -> bool:
        commands = self._commands(step)
        return len(commands) == 1 and bool(_INSTALLER.match(commands[0])) and self.is_plain(step)

    def is_plain(self, script: str, depth: int = 0) -> bool:
        """Whether it does the same in every worktree, and runs only installers and simple file commands."""
        named = set(re.findall(r"\$\{?(\w+)", script))
        if depth > _DEEPEST or _PER_WORKTREE.search(script) or not named.isdisjoint(self.own_variables):
            return False
        moves = False
        for command in self._commands(script):
            if command.startswith("cd "):
                moves = True
                continue
            self.words.update(word.removeprefix("./").rstrip("/") for word in command.split())
            if _INSTALLER.match(command) or _HARMLESS.match(command):
                continue
            called = _SCRIPT.match(command)
            if moves or not called or not self.is_plain(self._text(called[1]) or "?", depth + 1):
                return False
        return True

    def has_plain_scripts(self, manifest: str) -> bool:
        """An install runs a package's own scripts, and copies the sources of a `file:` dependency."""
        text = self._text(manifest)
        try:
            scripts = json.loads(text).get("scripts", {})
            run = [str(scripts[name]) for name in _LIFE_CYCLE if name in scripts]
        except ValueError, AttributeError, TypeError:
            return False
        is_copied = '"file:' in text or '"injected"' in text
        return not is_copied and all(self.is_plain(script, _DEEPEST) for script in run)

    def reads(self, path: str) -> bool:
        """Whether the install may depend on this tracked file."""
        parts = path.split("/")
        if artifacts.is_dependency_file(path) or _ALSO_READ.fullmatch(parts[-1]):
            return True
        return any(f"/{word}/" in f"/{path}/" for word in self.words)

    def _commands(self, script: str) -> list[str]:
        """Each simple command, without the variables before it. What cannot be read is a command that nobody knows."""
        without_comments = re.sub(r"(?m)^\s*#.*", "", script.replace("\\\n", " "))
        lexer = shlex.shlex(without_comments, posix=True, punctuation_chars="();<>|&\n")
        lexer.whitespace = " \t\r"
        lexer.whitespace_split = True
        lexer.commenters = ""
        commands: list[list[str]] = [[]]
        try:
            for word in lexer:
                if _OPERATOR.fullmatch(word):
                    commands.append([])
                elif commands[-1] or not _ASSIGNMENT.match(word):
                    commands[-1].append(word)
        except ValueError:
            return ["?"]
        return [" ".join(words) for words in commands if words]

    def _text(self, name: str) -> str:
        file = self.root / name
        return file.read_text(errors="replace") if file.is_file() and file.resolve().is_relative_to(self.root) else ""
