"""The install, test and lint commands that a repository shows.

A test command that cannot run stops the session, and one that never passes fails it. So in doubt there is none.
"""

import os
import re
from collections.abc import Callable
from fnmatch import filter as matching
from pathlib import Path, PurePosixPath

from loki.results import tools
from loki.spec.detect import node, others, python
from loki.spec.detect.ci import CI
from loki.spec.detect.folder import Commands, Folder

__all__ = ["Commands", "commands", "find", "setup_only"]

_TOOL_CHAINS: dict[Callable[[Folder, CI], Commands], tuple[str, ...]] = {
    node.find: node.MANIFESTS,
    python.find: (*python.MANIFESTS, "manage.py"),
    others.cargo: ("Cargo.toml",),
    others.go: ("go.mod",),
    others.maven: ("pom.xml",),
    others.gradle: others.GRADLE_FILES,
    others.dotnet: others.DOTNET_FILES,
    others.ruby: ("Gemfile",),
    others.php: ("composer.json",),
}
"""What finds each tool chain's commands, and the files that mark a project of it."""

_NOT_A_PROJECT = re.compile(r"examples?|samples?|demos?|docs?|fixtures?|testdata|templates?|benchmarks?", re.I)
_DEEPEST_PROJECT = 3


def find(root: Path, started_in: str = "") -> Commands:
    """`started_in` is a folder, relative to `root`. The nearest package around it that has tests is the project."""
    top = Folder(root)
    ci = CI(top)
    for folder in top.child(PurePosixPath(started_in)).upwards()[:-1]:
        if any(folder.has(*manifests) for manifests in _TOOL_CHAINS.values()):
            found = _in_folder(folder, ci)
            if found.tests:
                return found
    found = _in_folder(top, ci)
    found.add(_in_subfolders(top, ci, only_those_of_ci=bool(found.tests)))
    if not found.tests:
        found.tests = _tests_of_ci(ci)
    found.has_tests = _has_tests(top)
    return found


def commands(root: Path, started_in: str = "") -> tuple[str | None, list[str]]:
    """The setup command and the checks."""
    found = find(root, started_in)
    return found.setup, found.checks


def setup_only(root: Path) -> str | None:
    """The setup command, without the search for tests where there is plainly nothing to install."""
    names = {*node.MANIFESTS, *python.LOCKS, "Gemfile", "composer.json"}
    folders = [root, *(entry for entry in os.scandir(root) if entry.is_dir())]
    if any(os.path.isfile(os.path.join(folder, name)) for folder in folders for name in names):
        return find(root).setup
    return None


def _has_tests(project: Folder) -> bool:
    for folder, names in project.walk():
        named_as_tests = [name for name in names if tools.is_test_code(str(folder.relative / name))]
        if not _is_aside(folder) and any(tools.DEFINES_A_TEST.search(folder.text(name)) for name in named_as_tests):
            return True
    return False


def _in_folder(folder: Folder, ci: CI) -> Commands:
    found = Commands()
    for look in _TOOL_CHAINS:
        found.add(look(folder, ci))
    if not found.tests:  # a Makefile's target usually runs the same tests
        found.tests = others.make(folder, ci)
    return found


def _in_subfolders(top: Folder, ci: CI, only_those_of_ci: bool) -> Commands:
    """Projects with tests that are not part of a project of the same tool chain further up."""
    found = Commands()
    candidates = [(folder, names) for folder, names in top.walk() if not _is_aside(folder)]
    for look, manifests in _TOOL_CHAINS.items():
        covered: list[Folder] = []
        for folder, names in candidates:
            if len(folder.relative.parts) > _DEEPEST_PROJECT or any(each.holds(folder) for each in covered):
                continue
            if not any(matching(names, manifest) for manifest in manifests):
                continue
            if only_those_of_ci and not folder.is_top and not ci.within(folder):
                continue
            own = look(folder, ci)
            if own.tests:
                covered.append(folder)
                found.add(own)
    return found


def _is_aside(folder: Folder) -> bool:
    return any(map(_NOT_A_PROJECT.fullmatch, folder.relative.parts))


def _tests_of_ci(ci: CI) -> list[str]:
    """CI's first call of a known test runner that can run as it stands."""
    for step in ci.steps:
        tool = tools.called_by(step.command)
        if tool and tool.runs_tests and step.call(re.escape(step.command)):
            return [step.folder.run(step.command)]
    return []
