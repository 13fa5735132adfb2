"""Holds a task's work against every rule of the gate."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from loki.once import once
from loki.repository.branch import Work
from loki.repository.repo import Repo
from loki.workspace import artifacts, submodules
from loki.workspace.capture import UnstorableWork
from loki.workspace.gate import ignored, markers, portability, secrets
from loki.workspace.gate.objections import Kind, Objection
from loki.workspace.worktree import Worktree


class Gate:
    """One gate serves all the tasks of a run. It reads the files, so it runs while they are as they were saved."""

    def __init__(self, repo: Repo, secret_names: Mapping[str, str]) -> None:
        """`secret_names` has the name of each value that must not land."""
        self._repo = repo
        self._secret_names = secret_names
        self._names = portability.Names()

    def snapshot(
        self, worktree: Worktree, conflicted: Collection[str] = ()
    ) -> tuple[Work, dict[str, bool], list[Objection]]:
        """Save an agent's work, and return it with its changes and the objections to it.

        `conflicted` are the paths that the agent had to resolve.
        """
        assert worktree.record.lease
        ref, _base = worktree.record.lease
        try:
            work, changes = worktree.snapshot()
        except UnstorableWork as error:
            return error.work, {}, [Objection(Kind.UNSTORABLE, (error.what,))]
        return work, changes, self._after_turn(worktree, ref, work, changes, conflicted)

    def after_tools(self, worktree: Worktree, work: Work, inspected: Work) -> list[Objection]:
        """Return the objections to what tools have changed in `inspected`. A lock file may hold a registry's login."""
        if work.tree == inspected.tree:
            return []
        changed = worktree.git.paths("diff-tree", "-r", "-z", "--name-only", inspected.tree, work.tree)
        return self._in_files(worktree, work, changed)

    def _after_turn(
        self, worktree: Worktree, ref: str, work: Work, changes: Mapping[str, bool], conflicted: Collection[str]
    ) -> list[Objection]:
        git = worktree.git
        new = [path for path, is_new in changes.items() if is_new]
        found = {
            Kind.MARKERS: markers.with_markers(git, work.base, list(changes), list(conflicted)),
            Kind.SUBMODULE: submodules.edited(git, worktree.path),
            Kind.COUNT: portability.crowded_folders(new),
            Kind.NAME: self._names.unportable(git, ref, work.base, new),
            Kind.IGNORED: ignored.referred_to(worktree, ref, work, changes),
            Kind.PERSONAL: self._personally_ignored(worktree, new),
            Kind.COMPILED: [path for path in new if artifacts.is_compiled(worktree.path / path)],
            Kind.STASH: [worktree.stash_ref] if worktree.stash_ref else [],
            Kind.OTHER_COMMIT: [work.base[:12]] if worktree.left_base else [],
        }
        objections = [*_objections(found), *self._in_files(worktree, work, list(changes))]
        return sorted(objections, key=lambda objection: list(Kind).index(objection.kind))

    def _in_files(self, worktree: Worktree, work: Work, changed: list[str]) -> list[Objection]:
        found = {
            Kind.SECRET: secrets.leaked(worktree.git, work, changed, self._secret_names),
            Kind.LINK: portability.leaving_links(worktree.path, changed),
            Kind.SIZE: portability.too_large(worktree.git, work, changed),
        }
        return _objections(found)

    def _personally_ignored(self, worktree: Worktree, new: list[str]) -> list[str]:
        if not new or not self._has_personal_rules:
            return []
        hidden = set(worktree.git.paths("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))
        if hidden.isdisjoint(new):
            return []
        hidden.difference_update(worktree.capturer.ignored_but_staged(worktree.index.file))
        return [path for path in new if path in hidden]

    @once
    def _has_personal_rules(self) -> bool:
        config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        default = f"--default={config_home}/git/ignore"
        users_file = self._repo.git("config", "--type=path", default, "core.excludesFile")
        return any(map(_has_rules, (self._repo.root / users_file, self._repo.git_dir / "info/exclude")))


def _objections(found: Mapping[Kind, list[str]]) -> list[Objection]:
    return [Objection(kind, tuple(subjects)) for kind, subjects in found.items() if subjects]


def _has_rules(file: Path) -> bool:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    return any(line.strip() and not line.startswith(b"#") for line in file.read_bytes().splitlines())
