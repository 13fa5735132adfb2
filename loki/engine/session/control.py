"""The supervisor's end of the socket: carries out commands while the session runs."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from loki.contract.errors import ErrorCode, Exit, LokiError, conflict
from loki.contract.replies import ActionResponse, InjectInputResponse, StartSessionResponse
from loki.contract.session import ProcessUse
from loki.contract.text import some
from loki.engine.agents.crew import Agents
from loki.engine.halt import RESUME, Halt
from loki.engine.records.commands import Commands
from loki.engine.run import Run
from loki.engine.tasks.scheduler import Scheduler
from loki.store import channel
from loki.store.failures import as_user_error
from loki.store.home import private

STOPPED_BY_USER = Halt(Exit.USER, "Stopped by the user.", RESUME)
_LONGEST_REQUEST = 4_000_000


class Control:
    def __init__(self, run: Run, agents: Agents, scheduler: Scheduler, halt: Callable[[BaseException], None]) -> None:
        self._run, self._ledger, self._session = run, run.ledger, run.state.session
        self._agents, self._scheduler, self._halt = agents, scheduler, halt
        self._commands = Commands(run.ledger, run.board)
        self._frozen = False
        self._connections: set[asyncio.StreamWriter] = set()

    async def open(self) -> None:
        path = self._ledger.files.socket
        private(path.parent)
        path.unlink(missing_ok=True)
        with channel.address(path) as name:
            self._server = await asyncio.start_unix_server(self._serve, name, limit=_LONGEST_REQUEST, backlog=1024)

    def stop_listening(self) -> None:
        self._server.close()
        self._ledger.files.socket.unlink(missing_ok=True)

    def hang_up(self) -> None:
        """Those who wait for the end hold a silent connection, and wake now."""
        for connection in list(self._connections):
            connection.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        try:
            with suppress(ConnectionError):
                if (line := await reader.readline()).endswith(b"\n"):
                    writer.write(channel.encode(await self._answer(*json.loads(line))))
                    await writer.drain()
        finally:
            self._connections.discard(writer)
            writer.close()

    async def _answer(self, operation: str, arguments: dict[str, Any]) -> object:
        try:
            if operation in ("pause", "resume", "stop", "use"):
                reply = None if self._session.status.ended else getattr(self, f"_{operation}")(**arguments)
            else:
                reply = await self._change(operation, arguments)
            self._run.changed.fire()
            if isinstance(reply, InjectInputResponse) and arguments["wait"]:
                await self._await_delivery(reply)
        except LokiError as error:
            return error
        except Exception as error:
            self._halt(error)
            return as_user_error(error)
        return reply

    async def _change(self, operation: str, arguments: dict[str, Any]) -> ActionResponse | None:
        """None after a dry run, and once the session has ended: the caller then acts itself."""
        async with self._run.door:
            if self._session.status.ended or (operation == "prompt" and self._run.ending):
                return None
            self._refuse_options(arguments.pop("with_options", False))
            if arguments.pop("dry_run", False):
                return None
            reply = self._commands.apply(operation, arguments)
            if isinstance(reply, InjectInputResponse):
                self._agents.steer(reply.note)
            elif operation == "skip":
                self._scheduler.drop(self._ledger.task(arguments["task_id"]).id)
            self._ledger.save()
        return reply

    async def _await_delivery(self, reply: InjectInputResponse) -> None:
        receipts, tasks = reply.note.receipts, self._ledger.tasks
        working = [name for name in self._agents.live if name in receipts]
        if self._frozen or not working:
            why = "The session is paused" if self._frozen else "No agent is at work"
            reply.message += f" {why}, so there is nothing to wait for."
            return

        def waiting() -> list[str]:
            return [name for name in working if receipts[name] != "delivered"]

        def at_work(name: str) -> bool:
            return name in self._agents.live or (name in tasks and tasks[name].status == "running")

        await self._run.changed.until(lambda: self._frozen or self._run.ending or not any(map(at_work, waiting())))
        missed = waiting()
        reply.message = (
            f"Stored, but not yet with {some(missed)}, no longer at work."
            if missed
            else f"Delivered to {some(working)}."
        )

    def _pause(self, drain: bool) -> ActionResponse:
        if self._run.ending:
            raise conflict("The session is ending.", "See `loki status`.")
        if self._run.paused and (drain or self._frozen):
            return self._commands.reply("The session is paused already.")
        if not drain:
            self._run.family.freeze()
            self._frozen = True
            self._ledger.set_frozen(True)
        if not self._run.paused:
            self._ledger.move_session("pause")
        self._session.reason = (
            "Paused: running tasks land, and no more start." if drain else "Paused: every process is frozen."
        )
        self._session.next_step = RESUME
        self._ledger.emit("session:paused", self._session.reason, status=self._session.status)
        self._ledger.save()
        return self._commands.reply(f"{self._session.reason} {RESUME}")

    def _resume(self, dry_run: bool, with_options: bool) -> StartSessionResponse | None:
        if self._run.ending:
            return None
        if not self._run.paused:
            cause = f"Session {self._session.id} is running already."
            raise LokiError(ErrorCode.SESSION_ALREADY_RUNNING, cause, "Watch it with `loki status --watch`.")
        self._refuse_options(with_options)
        if dry_run:
            return None
        self._run.family.thaw()
        self._frozen = False
        self._ledger.set_frozen(False)
        self._ledger.move_session("run")
        self._session.reason = self._session.next_step = None
        self._ledger.emit("session:resumed", "resumed", status=self._session.status)
        self._ledger.save()
        return StartSessionResponse(
            **dict(self._commands.reply(f"Resumed session {self._session.id}.")), launched=False
        )

    def _stop(self) -> ActionResponse:
        self._halt(STOPPED_BY_USER)
        return self._commands.reply(f"Stopped session {self._session.id}; all work is kept. {RESUME}")

    def _use(self) -> list[ProcessUse]:
        return [
            ProcessUse(agent=name, cpu_seconds=cpu, memory_bytes=memory) for name, cpu, memory in self._run.family.use()
        ]

    def _refuse_options(self, given: bool) -> None:
        if given:
            raise conflict("A live session cannot take new options.", "Leave them out, or run `loki stop` first.")
