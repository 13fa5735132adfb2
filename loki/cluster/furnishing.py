"""Sends a node what a session's worktrees are made of: the history, the files of `copy`, and the session's own files.

No other file of the user's travels, and nothing of their environment.
"""

import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from loki.cluster import copies
from loki.cluster.node import Node
from loki.contract.settings import DeploySettings, MonitorSettings, Settings
from loki.node.service import Service
from loki.once import once
from loki.repository import hooks, packs
from loki.repository.branch import Branch
from loki.store.home import SessionFiles
from loki.waiting import offload
from loki.workspace import included
from loki.workspace.untracked import sources_of


def for_nodes(settings: Settings) -> Settings:
    """Leave out the commands that run only here. They may hold a login."""
    return settings.model_copy(update={"notify": None, "deploy": DeploySettings(), "monitor": MonitorSettings()})


@dataclass
class Furnisher:
    files: SessionFiles
    branch: Branch
    base: str
    settings: Settings

    async def furnish(self, node: Node) -> None:
        root = self.branch.repo.root
        node.given = await node.call(Service.move_in, self.files.id, root.name)
        for original in await offload(lambda: self._originals):
            await _send_history(node, original)
        patterns = [*self.settings.copy_files, *await offload(included.patterns, root)]
        if copied := await offload(self._copied, patterns):
            await node.call(Service.take_copied, await _upload(node, copied))
        node.share(self.branch, self.base)
        settings = for_nodes(self.settings).model_copy(update={"copy_files": patterns})
        node.withheld = await node.call(Service.open, self.files.id, node.name, self.base, settings)

    async def prompt_for(self, node: Node, text: str) -> str:
        """Where a prompt names a file of the session, send that file, and name the node's copy."""
        for path in (self.files.spec, self.files.guidance, self.files.attachments):
            if str(path) in text:
                await _give(node, {path.name: path})
                text = text.replace(str(path), str(node.given / path.name))
        return text

    async def command_for(self, node: Node, command: str) -> str:
        """Where a command runs a hook that git does not track, send that hook, and run the node's copy."""
        folder = await offload(lambda: self._hooks)
        if hooks.copy_command(folder) not in command:
            return command
        await _give(node, {f"hooks/{path.name}": path for path in await offload(hooks.commit_hooks_in, folder)})
        return command.replace(hooks.copy_command(folder), hooks.copy_command(node.given / "hooks"))

    @once
    def _originals(self) -> list[copies.Original]:
        return list(copies.originals(self.branch.repo, self.base))

    @once
    def _hooks(self) -> Path:
        return hooks.plain_folder(self.branch.repo)

    def _copied(self, patterns: list[str]) -> dict[str, Path]:
        root = self.branch.repo.root
        found = [*sources_of(root, [*patterns, included.FILE]), *included.neighbours(root)]
        return {str(path.relative_to(root.parent)): path for path in found}


async def _send_history(node: Node, original: copies.Original) -> None:
    had = await node.call(Service.begin_copy, original.copy, await offload(original.candidates))
    upload = None
    if wanted := set(original.wanted).difference(had):
        with packs.packed(original.git, wanted, had, are_ancestors=True) as stream:
            upload = await node.upload(stream)
    await node.call(Service.finish_copy, original.copy, upload)


async def _give(node: Node, paths: Mapping[str, Path]) -> None:
    """Send files under these names, with links followed, unless the node has them as they are."""
    async with node.giving:
        state = await offload(_state_of, paths.values())
        if state and node.given_as.get(tuple(paths)) != state:
            await node.call(Service.take_given, await _upload(node, paths, follow_links=True))
            node.given_as[tuple(paths)] = state


async def _upload(node: Node, paths: Mapping[str, Path], follow_links: bool = False) -> str:
    with tempfile.TemporaryFile() as file:
        await offload(_archive, paths, file, follow_links)
        return await node.upload(file)


def _archive(paths: Mapping[str, Path], file: IO[bytes], follow_links: bool) -> None:
    def as_sent(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return None if ".git" in Path(member.name).parts else member

    with tarfile.open(fileobj=file, mode="w", dereference=follow_links) as archive:
        for name, path in paths.items():
            archive.add(path.resolve(), name, filter=as_sent)
    file.seek(0)


def _state_of(paths: Iterable[Path]) -> list[tuple[Path, int, int]]:
    files = [each for path in paths for each in (path, *path.rglob("*")) if each.is_file()]
    return [(each, each.stat().st_mtime_ns, each.stat().st_size) for each in sorted(files)]
