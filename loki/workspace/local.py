"""A workspace on this machine: a worktree and the fenced processes in it. `base.Workspace` describes each method."""

import asyncio
import errno
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from functools import partial

from loki import providers
from loki.contract.visits import Room
from loki.core.progress import ProviderConversation
from loki.files import remove
from loki.providers.base import Listener, Result, Steer, Turn
from loki.repository.branch import Work
from loki.spec import detect
from loki.waiting import offload
from loki.workspace import artifacts, included, lacking, recorded, room, staging, unattended
from loki.workspace.base import Caller, CommandResult, Lack, Recording, Snapshot, TurnRequest
from loki.workspace.capture import UnstorableWork
from loki.workspace.gate.objections import Objection
from loki.workspace.glimpse import glimpse
from loki.workspace.machine import Machine
from loki.workspace.turn import WatchedTurn
from loki.workspace.worktree import Worktree

_FULL_DISK_BYTES = 50_000_000


class LocalWorkspace:
    def __init__(self, worktree: Worktree, machine: Machine) -> None:
        self.name = worktree.name
        self.node: str | None = None
        self._worktree = worktree
        self._machine = machine
        self._is_setting_up = False

    async def check_out(self, commit: str) -> None:
        await offload(self._worktree.checkout, commit)

    async def undo_edits(self, commit: str) -> None:
        await offload(self._worktree.undo_edits, commit)

    async def holds_build_output(self) -> bool:
        return await offload(self._worktree.holds_build_output)

    async def detect(self, started_in: str) -> detect.Commands:
        return await offload(detect.find, self._worktree.path, started_in)

    async def begin_setup(self, commit: str, setup: str | None, base: str) -> str | None:
        command = await offload(self._begin_setup, commit, setup, base)
        if command:
            await self._machine.tenancies.tear_down([self._worktree])
        self._is_setting_up = bool(command)
        return command

    async def end_setup(self, command: str, commit: str, passed: bool) -> None:
        self._is_setting_up = False
        await offload(self._worktree.end_setup, command, commit, passed)

    async def run(self, command: str, caller: Caller, recording: Recording = Recording.NONE) -> CommandResult:
        if self._is_setting_up:
            return await self._machine.installer.set_up(self._worktree, command, partial(self._run, caller=caller))
        return await self._run(command, caller, recording)

    async def _run(self, command: str, caller: Caller, recording: Recording = Recording.NONE) -> CommandResult:
        spec = await offload(self._machine.command_spec, self._worktree, caller, self._is_setting_up)
        if recording is not Recording.NONE:
            keep_going = recording is Recording.KEEP_GOING
            result = await recorded.run(self._machine, self._worktree, command, spec, keep_going)
        else:
            result = await self._machine.shell.run(command, spec)
        if result.passed:
            return result
        path = self._worktree.path
        if "No space left" in result.output and shutil.disk_usage(path).free < _FULL_DISK_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))  # no fault of the task
        return replace(result, fenced_off=self._machine.was_refused(result.output, self._worktree))

    async def bring(self, commits: list[str]) -> None:
        """A worktree has all the objects of the repository."""

    async def begin_turn(self, ref: str, base: str, work: Work | None) -> None:
        await offload(self._worktree.begin_turn, ref, base, work)

    async def take_turn(self, request: TurnRequest, listener: Listener, inbox: asyncio.Queue[Steer]) -> Result:
        machine = self._machine
        adapter = providers.load(request.provider, machine.settings)
        spec = await offload(machine.agent_spec, self._worktree, request, adapter)
        user_spec = await offload(machine.user_spec, self._worktree)
        watched = WatchedTurn(machine.processes, spec, user_spec, request.name, machine.settings)
        turn = Turn(
            prompt=request.prompt,
            cwd=self._worktree.path,
            temp=machine.temp_for(self._worktree),
            spawn=watched.spawn,
            listener=listener,
            inbox=inbox,
            conversation=request.conversation,
            model=request.model,
            effort=request.effort,
            shared=request.shared,
            schema=request.schema,
            budget=request.budget,
            checkout=machine.checkout,
            attachments=machine.attachments,
            spawn_outside=watched.spawn_outside,
        )
        return await watched.run(adapter, turn)

    async def snapshot(self, conflicted: tuple[str, ...]) -> Snapshot:
        return await offload(self._snapshot, conflicted)

    async def rescue(self) -> bool:
        if not self._worktree.record.lease:
            return False
        with suppress(UnstorableWork):  # it is saved, and the gate will say so after the next turn
            await offload(self._worktree.snapshot)
        return True

    async def glimpse(self, last_seen: Work | None) -> Work | None:
        """The work of an agent that is still at it, if that is news."""
        return await offload(glimpse, self._worktree, last_seen)

    def edited_by_hand(self, ref: str) -> list[str]:
        return self._worktree.record.edited_by_hand.get(ref, [])

    async def room(self, caller: Caller, conversation: ProviderConversation | None) -> Room:
        """Describe the files to a user who is about to work in them."""
        return await offload(room.describe, self._machine, self._worktree, caller, conversation)

    async def save_edits(self) -> str | None:
        """Save what the user has done here. Return where it is, if it is no task's work."""
        return await offload(unattended.save, self._worktree)

    async def inspect(self, work: Work, inspected: Work) -> list[Objection]:
        return await offload(self._machine.gate.after_tools, self._worktree, work, inspected)

    async def relock_commands(self, changed: list[str]) -> list[str] | None:
        if not any(map(artifacts.locks_for, changed)):
            return None
        return await offload(artifacts.relock_commands, self._worktree.path, changed)

    async def with_locks(self, work: Work, changed: list[str]) -> Work:
        return await offload(self._worktree.with_locks, work, changed)

    async def stage(self, head: str) -> None:
        await offload(staging.stage, self._worktree, head)

    async def with_rewrites(self, staged: Work) -> str:
        return await offload(staging.with_rewrites, self._worktree, staged)

    async def forget(self, refs: list[str]) -> None:
        for folder in map(self._worktree.aside, refs):
            if folder.exists():
                await offload(remove, folder)

    async def lacks(self, output: str) -> Lack | None:
        return await lacking.find(self._worktree.branch.repo.git, output, self.survey)

    async def survey(self, paths: list[str]) -> lacking.Site:
        """What a command finds here, and which of these paths."""
        spec = await offload(self._machine.command_spec, self._worktree, Caller())
        return await offload(lacking.survey, self._worktree.path, paths, spec.env)

    def explain(self, text: str) -> str:
        return self._machine.refusal_hint(text)

    def withheld(self) -> str:
        return self._machine.withheld_hint

    def _begin_setup(self, commit: str, setup: str | None, base: str) -> str | None:
        worktree = self._worktree
        worktree.checkout(commit)
        worktree.provide(self._machine.files_to_copy)
        included.copy_neighbours(self._machine.checkout, worktree.path)
        self._machine.tenancies.take_over(worktree)
        command = setup
        if not command and commit != base:
            command = detect.setup_only(worktree.path)
            command = command or self._machine.environment.install_command(worktree.git, base, commit)
        if not command or not worktree.needs_setup(command, commit):
            return None
        worktree.forget_setup()
        return command

    def _snapshot(self, conflicted: tuple[str, ...]) -> Snapshot:
        work, changes, objections = self._machine.gate.snapshot(self._worktree, conflicted)
        return Snapshot(work, changes, self._worktree.ignored, objections)
