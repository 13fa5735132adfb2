"""One turn of one agent: its process, its watchdog, and what it reports on the way."""

import asyncio
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from loki.contract.event_types import AgentEventType
from loki.contract.session import Usage
from loki.contract.status import Provider, Role
from loki.contract.text import duration, one_line
from loki.engine.run import Run
from loki.providers.base import Adapter, Failure, FailureKind, Result, Steer, Turn
from loki.sandbox.child import Child
from loki.store.state import Seat, TaskRecord
from loki.waiting import cancel, undisturbed
from loki.workspace.worktree import Worktree

_LOGGED_CHARS = 8000


@dataclass
class Job:
    role: Role
    name: str
    """The task's id, or the name of the role."""
    worktree: Worktree
    provider: Provider
    seat: Seat
    brief: Callable[[], str]
    """All that an agent with no memory needs to know."""
    task: TaskRecord | None = None
    schema: dict[str, Any] | None = None


class LiveTurn:
    """Also the adapter's `Listener`."""

    def __init__(self, run: Run, job: Job, provider: Provider, on_spend: Callable[["LiveTurn"], None]) -> None:
        self._run, self._ledger, self.job, self._provider = run, run.ledger, job, provider
        self._on_spend = on_spend
        self.inbox: asyncio.Queue[Steer] = asyncio.Queue()
        self.usage = Usage()
        self.refusal = ""
        """The last sign of a write that the fence refused."""
        self._in_prompt = [note.id for note in run.ledger.undelivered(job.name)]
        self._heard = False
        self._children: list[Child] = []
        self._working: asyncio.Task[Result] | None = None

    async def take(self, adapter: Adapter, prompt: str, budget: float | None) -> Result | None:
        """None if it was interrupted. Its whole process tree is gone afterwards."""
        run, job, settings = self._run, self.job, self._run.settings
        place = run.place(job.worktree, job.role, job.task, adapter.state_paths())

        async def spawn(argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
            # The program that was probed, not one of its name among the project's dependencies.
            program = argv[0] if "/" in argv[0] else shutil.which(argv[0]) or argv[0]
            child = await run.family.spawn(
                [program, *argv[1:]], replace(place, env={**place.env, **(env or {})}), job.name
            )
            self._children.append(child)
            return child

        turn = Turn(
            prompt=prompt,
            cwd=job.worktree.path,
            temp=run.temp_for(job.worktree),
            spawn=spawn,
            listener=self,
            inbox=self.inbox,
            read_only=job.role is not Role.WORKER,
            conversation=job.seat.conversation,
            model=settings.model if self._provider is run.state.session.provider else None,
            schema=job.schema,
            budget=budget,
        )
        began = run.clock.now()

        def silence_ends() -> float:
            return max([began, *(child.heard_at for child in self._children)]) + settings.idle_timeout

        self._working = working = asyncio.create_task(adapter.run(turn))
        try:
            if await run.clock.until(working, lambda: min(silence_ends(), began + settings.task_timeout)):
                return None if working.cancelled() else working.result()
        finally:
            await undisturbed(self._clear_up(working))
        if silence_ends() < began + settings.task_timeout:
            why = f"The agent was silent for {duration(settings.idle_timeout)} (`idle_timeout`) and was stopped."
        else:
            why = f"The agent timed out after {duration(settings.task_timeout)} (`task_timeout`) and was stopped."
        return Result(failure=Failure(FailureKind.OTHER, why))

    async def _clear_up(self, working: "asyncio.Task[Result]") -> None:
        await cancel(working)
        await asyncio.gather(*(child.end() for child in self._children))

    def interrupt(self) -> None:
        if self._working:
            self._working.cancel()

    def conversation(self, id: str) -> None:
        self.job.seat.conversation = id
        self._ledger.touch()

    def accepted(self) -> None:
        if not self._heard:
            self._heard = True
            self._ledger.show_activity(self.job.task, f"{self._provider} is at work")
        while self._in_prompt:
            self.delivered(self._in_prompt.pop(0))

    def delivered(self, steer_id: str) -> None:
        name = self.job.name
        for note in self._ledger.state.notes:
            if note.id == steer_id and note.receipts.get(name) != "delivered":
                note.receipts[name] = "delivered"
                task_id = self.job.task and self.job.task.id
                self._ledger.emit("input:delivered", f"{name}: has {note.id}", noteId=note.id, taskId=task_id)
                self._ledger.logs.add(name, f"-- has {note.id}: {one_line(note.text)}")
                self._run.changed.fire()

    def activity(self, text: str) -> None:
        if line := one_line(self._log(text), 160):
            self._heard = True
            self._ledger.show_activity(self.job.task, line)
            if self._run.verbose:
                self.emit("agent:output", line)

    def output(self, text: str) -> None:
        self._log(text, indent="    ")

    def tools(self, names: Sequence[str]) -> None:
        self._ledger.state.tools = [one_line(name, 80) for name in names[:200]]

    def spent(self, usage: Usage) -> None:
        for total in (self._ledger.state.usage, *([self.job.task.usage] if self.job.task else [])):
            total.add(self.usage, -1)
            total.add(usage)
        self.usage = usage.model_copy()
        self._ledger.touch()
        self._on_spend(self)

    def emit(self, type: AgentEventType, message: str) -> None:
        job = self.job
        task_id = job.task and job.task.id
        self._ledger.emit(type, f"{job.name}: {message}", role=job.role, provider=self._provider, taskId=task_id)

    def _log(self, text: str, indent: str = "") -> str:
        text = self._ledger.secrets.excerpt(text, _LOGGED_CHARS).strip("\n")
        if text.strip():
            self._ledger.logs.add(self.job.name, indent + text.replace("\n", f"\n{indent}"))
            self.refusal = self._run.explain(text) or self.refusal
            self._ledger.touch_lazily()
        return text
