"""Runs `setup` in a worktree, with a copy in the place of its install where an equal one has been made before."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from loki.contract.settings import Settings
from loki.files import remove
from loki.waiting import offload
from loki.workspace import artifacts
from loki.workspace.base import CommandResult
from loki.workspace.pool import INSTALLS, THROW_AWAY
from loki.workspace.sharing import recipe as recipes
from loki.workspace.sharing.recipe import Recipe
from loki.workspace.sharing.stored import Stored
from loki.workspace.worktree import Worktree

Run = Callable[[str], Awaitable[CommandResult]]

_MOST_KEPT = 3
_BESIDE_AN_INSTALL = re.compile(r"(?:.*/)?(?:[^/]+\.egg-info/|\.husky/_/|\.yarn/.*|\.pdm-python)")


class Installer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stored: dict[str, Stored] = {}
        """By key, the oldest first."""
        self._installing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._can_be_shared: dict[str, bool] = {}
        """What each install command has shown of itself."""
        self._copying: list[Stored] = []
        self._folder: Path | None = None

    async def set_up(self, worktree: Worktree, setup: str, run: Run) -> CommandResult:
        """Where a result is judged or deployed, a copy is taken only if it equals an install into a fresh checkout."""
        as_new = not worktree.name.isdigit() and not worktree.name.startswith(THROW_AWAY)
        settings = self._settings
        recipe = await offload(recipes.read, setup, worktree.path, worktree.git, settings.env, bool(settings.teardown))
        if not recipe or self._can_be_shared.get(recipe.install) is False:
            return await run(setup)
        result = await self._install(worktree, recipe, run, as_new)
        if result.passed and recipe.rest:
            rest = await run(recipe.rest)
            output = f"{result.output}\n{rest.output}".strip()
            result = replace(rest, output=output, seconds=result.seconds + rest.seconds)
        return replace(result, command=setup)

    async def clear(self) -> None:
        self._stored.clear()
        if self._folder:
            await offload(remove, self._folder)

    async def _install(self, worktree: Worktree, recipe: Recipe, run: Run, as_new: bool) -> CommandResult:
        async with self._installing[recipe.key]:  # whoever comes second waits for the copy
            stored = self._stored.get(recipe.key)
            if not stored and self._can_be_shared.get(recipe.install, True):
                return await self._install_and_keep(worktree, recipe, run)
        if stored and (stored.is_as_good_as_new or not as_new):
            began = time.monotonic()
            if await self._copy(stored, worktree):
                said = f"`{recipe.install}` has run on the same dependency files before, so its files were copied."
                return CommandResult(recipe.install, 0, said, time.monotonic() - began)
        return await run(recipe.install)

    async def _copy(self, stored: Stored, worktree: Worktree) -> bool:
        self._copying.append(stored)
        try:
            await offload(stored.give_to, worktree)
        except OSError:
            for part in stored.parts:
                if not artifacts.is_lock(part):  # half a copy may still point into another worktree
                    await offload(_remove_within, worktree.folder, part)
            return False
        finally:
            self._copying.remove(stored)
        return True

    async def _install_and_keep(self, worktree: Worktree, recipe: Recipe, run: Run) -> CommandResult:
        before = await offload(_not_from_git, worktree)
        is_unused = not worktree.private.exists()  # the first process makes that folder
        is_from_nothing = is_unused and not any(_is_installed(worktree, path) for path in before)
        is_as_setup_left_it = all(path in worktree.record.provided for path in before) and not recipe.uses_pip
        result = await run(recipe.install)
        is_trusted = is_from_nothing or (is_as_setup_left_it and recipe.install in self._can_be_shared)
        if result.passed and is_trusted:
            await self._make_room(worktree)
            stored = await offload(self._keep, worktree, recipe, before, is_from_nothing)
            if stored:
                self._stored[recipe.key] = stored
        return result

    def _keep(self, worktree: Worktree, recipe: Recipe, before: list[str], is_from_nothing: bool) -> Stored | None:
        assert self._folder
        after = _not_from_git(worktree)
        installed = [worktree.path / path for path in after if _is_installed(worktree, path)]
        locks = [worktree.path / path for path in after if artifacts.is_lock(path)]
        if recipe.uses_pip and (worktree.private / "python").is_dir():
            installed.append(worktree.private / "python")
        others = {worktree.path / path for path in after if path not in before} - {*installed, *locks}
        if not installed and not others:  # the project has no dependencies yet
            return None
        folder = self._folder / recipe.key
        try:
            stored = None if others else Stored.take(worktree, installed + locks, folder, is_from_nothing)
        except OSError:
            remove(folder)
            stored = None
        self._can_be_shared[recipe.install] = stored is not None
        return stored

    async def _make_room(self, worktree: Worktree) -> None:
        if not self._folder:  # what a killed run has left is of no use, since nothing says what it is
            self._folder = worktree.folder.parent.with_name(INSTALLS)
            await offload(remove, self._folder)
        for key in list(self._stored)[: -(_MOST_KEPT - 1)]:
            if key in self._stored and self._stored[key] not in self._copying:
                await offload(remove, self._stored.pop(key).folder)


def _not_from_git(worktree: Worktree) -> list[str]:
    """The untracked and the changed paths, less caches."""
    paths = worktree.git.paths("ls-files", "-z", "--others", "--directory", "--modified")
    return [path for path in paths if not artifacts.named(path, artifacts.THROWAWAY)]


def _is_installed(worktree: Worktree, path: str) -> bool:
    return artifacts.is_install(worktree.path / path) or bool(_BESIDE_AN_INSTALL.fullmatch(path))


def _remove_within(folder: Path, part: str) -> None:
    if (folder / part).parent.resolve().is_relative_to(folder.resolve()):
        remove(folder / part)
