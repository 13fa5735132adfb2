"""Sends a node what a session's worktrees are made of: the history, the files of `copy`, and the session's own files.

No other file of the user's travels, and nothing of their environment.
"""

import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from loki.cluster import copies
from loki.cluster.node import Node
from loki.contract.settings import DeploySettings, MonitorSettings, Settings
from loki.node.service import Service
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
        await offload(lambda: self._given)

    async def translate(self, node: Node, text: str) -> str:
        """Where a prompt or a command names a file of the session, send that file, and name the node's copy."""
        for name, path in self._given.items():
            if str(path) not in text:
                continue
            async with node.giving:
                state = await offload(_state_of, path)
                if state and node.given_as.get(path) != state:
                    await node.call(Service.take_given, await _upload(node, {name: path}))
                    node.given_as[path] = state
            text = text.replace(str(path), str(node.given / name))
        return text

    @cached_property
    def _originals(self) -> list[copies.Original]:
        return list(copies.originals(self.branch.repo, self.base))

    @cached_property
    def _given(self) -> dict[str, Path]:
        own = (self.files.spec, self.files.guidance, self.files.attachments)
        return {**{path.name: path for path in own}, "hooks": hooks.plain_folder(self.branch.repo)}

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


async def _upload(node: Node, paths: Mapping[str, Path]) -> str:
    with tempfile.TemporaryFile() as file:
        await offload(_archive, paths, file)
        return await node.upload(file)


def _archive(paths: Mapping[str, Path], file: IO[bytes]) -> None:
    def as_sent(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return None if ".git" in Path(member.name).parts else member

    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, path in paths.items():
            archive.add(path.resolve(), name, filter=as_sent)
    file.seek(0)


def _state_of(path: Path) -> list[tuple[Path, int, int]]:
    files = [each for each in (path, *path.rglob("*")) if each.is_file()]
    return [(each, each.stat().st_mtime_ns, each.stat().st_size) for each in sorted(files)]
