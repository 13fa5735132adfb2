"""Gets an answer from an agent, whatever its provider goes through on the way."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from loki.contract.base import now
from loki.contract.errors import Exit
from loki.contract.session import Note
from loki.contract.status import Provider
from loki.contract.text import clip, one_line
from loki.engine.agents import briefing
from loki.engine.agents.roster import Roster, jittered
from loki.engine.agents.spend import Spend
from loki.engine.agents.turn import Job, LiveTurn
from loki.engine.halt import RESUME, Halt
from loki.engine.run import Run
from loki.providers.base import Failure, FailureKind, Result, Steer

_RETRY_WAITS = (1, 2, 4, 8, 15, 30, 60, 60)
_FRESH_STARTS = 2


@dataclass
class Answer:
    text: str
    trouble: str | None
    """How the agent itself failed, if it did. Its files are judged all the same."""
    refusal: str


class Agents:
    def __init__(self, run: Run) -> None:
        self._run, self._ledger = run, run.ledger
        self._roster, self._spend = Roster(run), Spend(run)
        self.live: dict[str, LiveTurn] = {}
        self._interrupted_by: Halt | None = None

    def over_limit(self) -> Halt | None:
        return self._spend.over()

    def steer(self, note: Note) -> None:
        """Hand a stored note to each agent that is at work."""
        for name, turn in self.live.items():
            if note in self._ledger.notes_for(name):
                note.receipts[name] = "queued"
                turn.inbox.put_nowait(Steer(note.id, briefing.new_guidance(self._ledger, [note])))

    async def ask(self, job: Job, feedback: str | None) -> Answer:
        """Limits, outages and lost conversations are dealt with here, and cost no attempt."""
        seat, waits, fresh_starts = job.seat, list(_RETRY_WAITS), 0
        while True:
            await self._run.clock.ticking.wait()
            provider = await self._roster.pick(job.provider, partial(self._waiting, job))
            if provider is not seat.provider:
                seat.provider, seat.conversation = provider, None
            result, turn = await self._turn(job, provider, feedback)
            if turn.usage.tokens:  # it got through, so a later outage is a new one
                waits = list(_RETRY_WAITS)
            failure = result.failure
            if not failure:
                self._roster.worked(provider)
                seat.briefed = True
                return Answer(result.text, None, turn.refusal)
            if failure.kind is FailureKind.LIMIT:
                self._roster.cool(provider, failure)
            elif failure.kind is FailureKind.UNAVAILABLE:
                reason = f"{provider} cannot work: {failure.message}"
                raise Halt(Exit.PROVIDER, reason, f"{failure.fix or ''} {RESUME}".strip())
            elif failure.kind is FailureKind.TRANSIENT:
                await self._wait_out(job, provider, failure, waits)
            elif failure.kind is FailureKind.CONTEXT and fresh_starts < _FRESH_STARTS:
                fresh_starts += 1
                seat.conversation = None
            elif failure.kind is not FailureKind.BUDGET:
                if failure.kind is FailureKind.CONTEXT:
                    seat.conversation = None
                seat.briefed = False  # a CLI that has died may not have saved what it was told last
                return Answer(result.text, failure.message, turn.refusal)
            feedback = briefing.interrupted(feedback)

    def _waiting(self, job: Job, line: str) -> None:
        """There is no sense in waiting for a turn that could not start."""
        if halt := self._spend.over():
            raise halt
        self._ledger.show_activity(job.task, line)

    async def _turn(self, job: Job, provider: Provider, feedback: str | None) -> tuple[Result, LiveTurn]:
        counts, ledger = self._run.state.agents, self._ledger
        async with self._spend.share(job.name, job.role) as budget:
            # From here to `live` nothing waits, so a note is either in the prompt or in the inbox.
            prompt = self._prompt(job, feedback)
            self.live[job.name] = turn = LiveTurn(self._run, job, provider, self._enforce_limits)
            counts.spawned, counts.active = counts.spawned + 1, counts.active + 1
            try:
                if job.task:
                    job.task.agent = job.task.history[-1].provider = provider
                    job.task.history[-1].prompt_chars += len(prompt)
                self._ledger.show_activity(job.task, f"{provider} is starting")
                turn.emit("agent:spawned", f"{provider} started")
                result = await turn.take(self._roster.adapter(provider), prompt, budget)
            finally:
                del self.live[job.name]
                self._spend.settle(sum(each.usage.unpriced_tokens for each in self.live.values()))
                counts.completed, counts.active = counts.completed + 1, counts.active - 1
                self._run.changed.fire()
        if not result:
            raise self._spend.over() or self._interrupted_by or AssertionError("only a limit interrupts a turn")
        if not (failure := result.failure):
            turn.emit("agent:completed", f"{provider} finished")
            return result, turn
        failure = replace(failure, message=clip(ledger.secrets.conceal(failure.message), 1200).strip())
        if failure.kind is FailureKind.BUDGET and not (budget and turn.usage.cost_usd):
            failure = replace(failure, kind=FailureKind.OTHER)  # a further share would change nothing
        ledger.logs.add(job.name, failure.message)
        turn.emit("agent:failed", one_line(failure.message))
        return replace(result, failure=failure), turn

    def _prompt(self, job: Job, feedback: str | None) -> str:
        notes = self._ledger.undelivered(job.name)
        for note in notes:
            note.receipts[job.name] = "queued"
        if job.seat.conversation and job.seat.briefed:
            return briefing.follow_up(self._ledger, notes, feedback)
        job.seat.briefed = False
        return briefing.join(job.brief(), feedback)

    def _enforce_limits(self, reporter: LiveTurn) -> None:
        """An agent reports cost as its turn ends, so the one that crosses the budget is left to finish."""
        if halt := self._spend.over():
            self._interrupted_by = halt
            for turn in self.live.values():
                if turn is not reporter or self._spend.over_tokens():
                    turn.interrupt()

    async def _wait_out(self, job: Job, provider: Provider, failure: Failure, waits: list[int]) -> None:
        if not waits:
            reason = f"{provider} could not be reached in {len(_RETRY_WAITS) + 1} tries: {failure.message}"
            raise Halt(Exit.PROVIDER, reason, f"Check the network and the provider's status. {RESUME}")
        seconds = jittered(waits.pop(0))
        message = f"{provider} is retried in {seconds:.0f}s: {one_line(failure.message)}"
        until = now() + timedelta(seconds=seconds)
        self._ledger.emit("provider:retried", f"{job.name}: {message}", provider=provider, until=until)
        self._ledger.show_activity(job.task, message)
        await self._run.clock.sleep(seconds)
