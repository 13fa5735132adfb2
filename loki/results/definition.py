"""Follows a command into the package scripts, Makefile rules and shell scripts that it runs."""

import json
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from loki.results import steps, tools
from loki.results.tools import Tool

Read = Callable[[str], str]
"""Gives the text of a file by its path from the top of the repository, or "" if there is none."""

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!:?=)(.*(?:\n+\t.*)*)", re.M)
_VARIABLE = re.compile(r"^(?:export +|override +)?(\w+) *[:?+!]*= *(.*)", re.M)
_REFERENCE = re.compile(r"\$[({](\w+)[)}]")
_SHELL_CONSTANT = re.compile(r"""^[ \t]*(?:export +)?(\w+)=["']([\w ./-]*)["']$""", re.M)
_FOLDER_FLAG = re.compile(r" (?:-C|--prefix|--dir|--cwd|--directory)[ =]([\w./-]+)")
_DOES_NOTHING = re.compile(r"(?:echo|printf|true|exit|set|fi|done|esac)\b|[#:{}]|$")
_CHECKING_PROGRAM = re.compile(r"check|lint|verify|\bci\b|run_?tests", re.I)
_MOST_COMMANDS = 1000


@dataclass
class Definition:
    """What one command comes down to."""

    parts: dict[tuple[str, str], str] = field(default_factory=dict)
    """The text of each script, rule and variable that it reaches, by file and name."""
    commands: list[str] = field(default_factory=list)
    """The simple commands at the bottom, in the order in which they run."""
    visited: list[tuple[str, str]] = field(default_factory=list)
    """Every simple command on the way down, those that call a script included, after the folder that it runs in."""
    stretches: list[list[str]] = field(default_factory=list)
    """Runs of those commands that end at their first failure, even after `steps.keep_going`."""

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool in map(tools.called_by, self.commands) if tool]

    @property
    def only_checks_from_the_first(self) -> bool:
        """Whether it calls a known tool, and nothing but known tools after that."""
        known = [bool(tools.called_by(command)) for command in self.commands]
        return True in known and all(known[known.index(True) :])


def of(command: str, read: Read, folder: str = ".") -> Definition:
    walk = _Walk(read)
    walk.chain(command, folder, top=True)
    return walk.found


class _Walk:
    def __init__(self, read: Read) -> None:
        self._read = read
        self.found = Definition()

    def chain(self, text: str, folder: str, top: bool = False) -> None:
        """Follow a command that `steps.keep_going` gets to rewrite."""
        for step in steps.split(text):
            if len(_simple_commands(step)) > 1:
                self._stretch(step, folder)
            else:
                folder = self._simple(step, folder, top)

    def _stretch(self, text: str, folder: str) -> None:
        start = len(self.found.commands)
        for command in _simple_commands(text):
            folder = self._simple(command, folder)
        self.found.stretches.append(self.found.commands[start:])

    def _simple(self, command: str, folder: str, top: bool = False) -> str:
        """Returns the folder that the next command runs in."""
        if moved := re.fullmatch(r"cd +['\"]?([^'\"]+)['\"]?", command):
            return _join(folder, moved[1])
        if _DOES_NOTHING.match(command) or len(self.found.commands) >= _MOST_COMMANDS:
            return folder
        self.found.visited.append((folder, command))
        flag = _FOLDER_FLAG.search(command)
        inner = _join(folder, flag[1]) if flag else folder
        bare = _FOLDER_FLAG.sub("", command)
        if not (self._package_script(bare, inner) or self._make(bare, inner, top) or self._program(command, folder)):
            self.found.commands.append(command)
        return folder

    def _first_visit(self, path: str, name: str, text: str) -> bool:
        if (path, name) in self.found.parts:
            return False
        self.found.parts[path, name] = text
        return True

    def _package_script(self, command: str, folder: str) -> bool:
        call = steps.PACKAGE_SCRIPT.search(command)
        path = _join(folder, "package.json")
        scripts = _scripts(self._read(path)) if call else {}
        if not call or call[2] not in scripts:
            return False
        start = len(self.found.commands)
        for name in (f"pre{call[2]}", call[2], f"post{call[2]}"):
            if name in scripts and self._first_visit(path, name, scripts[name]):
                self.chain(scripts[name], folder)
        has_own_shell = call[1] in ("bun", "node", "vp") or (call[1] == "yarn" and self._read(".yarnrc.yml"))
        if has_own_shell:
            self.found.stretches.append(self.found.commands[start:])
        return True

    def _make(self, command: str, folder: str, top: bool) -> bool:
        call = steps.MAKE.search(command)
        if not call:
            return False
        path = next((_join(folder, name) for name in _MAKEFILES if self._read(_join(folder, name))), None)
        if not path:
            return False
        makefile = _Makefile(path, self._read(path))
        goals = [word for word in command[call.end() :].split() if word in makefile.rules]
        start = len(self.found.commands)
        for goal in goals or makefile.default_goal():
            self._rule(makefile, goal, folder)
        reached = Definition(commands=self.found.commands[start:])
        if not (top and reached.only_checks_from_the_first):
            self.found.stretches.append(reached.commands)
        return bool(reached.commands)

    def _rule(self, makefile: _Makefile, target: str, folder: str) -> None:
        if target not in makefile.rules or not self._first_visit(makefile.path, target, makefile.rules[target]):
            return
        needs, _, recipe = self._expand(makefile, makefile.rules[target]).partition("\n")
        needs, _, first_line = needs.partition("#")[0].partition(";")
        for need in needs.split():
            self._rule(makefile, need, folder)
        for line in (first_line, *recipe.splitlines()):
            self._stretch(line.lstrip("\t @+-"), folder)

    def _expand(self, makefile: _Makefile, text: str, inside: tuple[str, ...] = ()) -> str:
        def value(reference: re.Match[str]) -> str:
            name = reference[1]
            if name not in makefile.variables or name in inside or len(inside) > 4:
                return reference[0]
            self._first_visit(makefile.path, f"${name}", makefile.variables[name])
            return self._expand(makefile, makefile.variables[name], (*inside, name))

        return _REFERENCE.sub(value, text)

    def _program(self, command: str, folder: str) -> bool:
        """Follow a shell script of the repository. A checking program in another language is only noted."""
        if tools.called_by(command):
            return False
        for word in command.split():
            if word.startswith(("-", "/")) or not re.fullmatch(r"[\w./-]+", word):
                continue
            path = _join(folder, word)
            text = self._read(path)
            if text and (path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text)):
                if self._first_visit(path, "", text):
                    self._stretch(_with_constants(text), folder)
                return True
            if text and _CHECKING_PROGRAM.search(path):
                self._first_visit(path, "", text)
        return False


class _Makefile:
    def __init__(self, path: str, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\\\n", " ")
        text = re.sub(r"^(?:#|ifn?eq|ifn?def|else|endif).*", "", text, flags=re.M)
        self.path = path
        self.rules: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        for targets, body in _RULE.findall(text):
            for target in targets.split():
                earlier_needs, _, earlier_recipe = self.rules.get(target, "").partition("\n")
                self.rules[target] = f"{earlier_needs} {body}\n{earlier_recipe}"
        for name, value in _VARIABLE.findall(text):
            self.variables[name] = f"{self.variables.get(name, '')} {value}".strip()

    def default_goal(self) -> list[str]:
        return [target for target in self.rules if not target.startswith(".")][:1]


def _with_constants(script: str) -> str:
    """A shell script with the first plain value of each variable in place of its uses, and without the assignments."""
    values = {}
    for name, value in reversed(_SHELL_CONSTANT.findall(script)):
        values[name] = value
    rest = _SHELL_CONSTANT.sub("", script)
    return re.sub(r"\$\{(\w+)\}|\$(\w+)", lambda use: values.get(use[1] or use[2], use[0]), rest)


def _simple_commands(text: str) -> list[str]:
    lines = [line for line in text.replace("\\\n", " ").splitlines() if not line.lstrip().startswith("#")]
    return [command.strip(" \t()") for command in re.split(r"&&|\|\||[;\n]", "\n".join(lines))]


def _scripts(package: str) -> dict[str, str]:
    try:
        return {name: str(body) for name, body in json.loads(package)["scripts"].items()}
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        return {}


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
