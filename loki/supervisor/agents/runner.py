"""Gets an answer from an agent, whatever its provider goes through on the way."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from loki import providers
from loki.contract.base import now
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.contract.text import one_line, some
from loki.core import models, queries
from loki.core.commands.agents import TurnBegan, TurnEnded
from loki.core.commands.session import Activity, Announce, Warn
from loki.core.life import RESUME, Cause, Ending
from loki.core.progress import NeedsTurn, ProviderConversation
from loki.prompts import briefs, common_files, parts
from loki.prompts.text import join, template
from loki.providers.base import Failure, FailureKind, Result
from loki.store.ledger import Ledger
from loki.supervisor.agents.fallback import Fallback, jittered
from loki.supervisor.agents.spend import Spend
from loki.supervisor.agents.turn import Job, LiveTurn
from loki.supervisor.agents.warming import Warming
from loki.supervisor.halt import Halt
from loki.supervisor.pace import Pace
from loki.waiting import offload
from loki.workspace.base import Caller, TurnRequest

_RETRY_WAITS = (1, 2, 4, 8, 15, 30, 60, 60)
_FRESH_STARTS = 2
_FALSE_STARTS = 3
_FAILURE_CHARS = 1200


@dataclass(frozen=True)
class Answer:
    text: str = ""
    trouble: str | None = None
    """How the agent itself failed, if it did."""
    refusal: str = ""
    """The last sign of a write that the fence refused."""
    refused_steps: tuple[str, ...] = ()
    """The steps that the user's own rules or hooks refused."""
    finished: bool = True
    """False if the agent was killed, stalled, timed out or broke off."""


class AgentRunner:
    def __init__(self, ledger: Ledger, pace: Pace, settings: Settings, verbose: bool) -> None:
        self.live: dict[str, LiveTurn] = {}
        self._ledger = ledger
        self._pace = pace
        self._settings = settings
        self._verbose = verbose
        self._fallback = Fallback(ledger, pace, settings.fallback)
        self._spend = Spend(ledger, pace, settings)
        self._warming = Warming()
        self._interrupted_by: Halt | None = None
        self._turns_with_a_reply: Counter[Provider] = Counter()

    def over_limit(self) -> Halt | None:
        return self._spend.over()

    def pass_on_notes(self) -> None:
        for turn in self.live.values():
            turn.pass_on_notes()

    async def ask(self, job: Job, why: NeedsTurn) -> Answer:
        """Limits, outages and lost conversations are dealt with here, and cost no attempt."""
        waits = list(_RETRY_WAITS)
        fresh_starts = 0
        false_starts: list[int] = []
        refused: tuple[str, ...] = ()
        while True:
            await self._pace.clock.ticking.wait()
            provider = await self._fallback.pick(job.provider, partial(self._waiting, job))
            if provider is not job.conversation.provider:
                job.converse(self._ledger, ProviderConversation(provider))
            result, turn = await self._turn(job, provider, why)
            if turn.usage.tokens:  # it got through, so a later outage is a new one
                waits = list(_RETRY_WAITS)
            refused += self._report_refusals(job, result)
            failure = result.failure
            if turn.has_replied:
                self._turns_with_a_reply[provider] += 1
                false_starts.clear()
            elif failure and failure.kind is FailureKind.OTHER:
                failure = self._false_start(job, provider, failure, false_starts)
            if not failure:
                self._fallback.worked(provider)
                job.converse(self._ledger, replace(job.conversation, briefed=True))
                return Answer(result.text, None, turn.refusal, refused)

            if failure.kind is FailureKind.CONTEXT:
                job.converse(self._ledger, ProviderConversation(provider))
                fresh_starts += 1
            if failure.kind is FailureKind.OTHER or fresh_starts > _FRESH_STARTS:
                # A CLI that has died may not have saved what it was told last.
                job.converse(self._ledger, replace(job.conversation, briefed=False))
                return Answer(result.text, failure.message, turn.refusal, refused, finished=failure.ran_to_end)
            if failure.kind is FailureKind.UNAVAILABLE:
                advice = f"{failure.fix} {RESUME}" if failure.fix else None
                raise Halt(Ending(Cause.PROVIDER, f"{provider} cannot work: {failure.message}", advice))
            if failure.kind is FailureKind.LIMIT:
                self._fallback.cool(provider, failure)
            if failure.kind is FailureKind.TRANSIENT:
                await self._wait_out(job, provider, failure, waits)
            why = replace(why, interrupted=True)

    def _false_start(self, job: Job, provider: Provider, failure: Failure, earlier: list[int]) -> Failure:
        """Judge an error that came before the model's first reply, when the task can have done nothing wrong yet.

        It is tried again, and in the end it is the provider's, unless the provider has worked for others meanwhile.
        `earlier` holds, for each such error in a row, how many turns of the provider had had a reply by then.
        """
        running = sum(turn.has_replied for turn in self.live.values() if turn.agent.provider is provider)
        earlier.append(self._turns_with_a_reply[provider] + running)
        if len(earlier) < _FALSE_STARTS:
            is_last_try = len(earlier) == _FALSE_STARTS - 1  # the conversation itself may be what it cannot take
            if is_last_try:
                job.converse(self._ledger, ProviderConversation(provider))
            return replace(failure, kind=FailureKind.TRANSIENT)
        if earlier[-1] > earlier[0]:
            return failure
        message = f"it failed {len(earlier)} times before its model replied. {failure.message}"
        return Failure(FailureKind.UNAVAILABLE, message, "Run the agent by hand to see why.")

    def _report_refusals(self, job: Job, result: Result) -> tuple[str, ...]:
        steps = tuple(f"`{one_line(self._ledger.secrets.conceal(step))}`" for step in result.refused)
        if steps:
            self._ledger.apply(Warn(f"{job.name}: your own rules or hooks refused {some(list(steps), 3)}."))
        return steps

    def _waiting(self, job: Job, line: str) -> None:
        """There is no sense in waiting for a turn that could not start."""
        if halt := self._spend.over():
            raise halt
        self._ledger.apply(Activity(job.task_id, line))

    async def _turn(self, job: Job, provider: Provider, why: NeedsTurn) -> tuple[Result, LiveTurn]:
        result = None
        common = await self._common_files(job)
        cache_is_warm = await self._warm_cache(job, provider, common)
        async with self._spend.share(job.name, job.role.role) as budget:
            # From here to `live` nothing waits, so a note is either in the prompt or in the inbox.
            request = self._request(job, provider, why, budget, common)
            turn = LiveTurn(self._ledger, job, provider, self._verbose, self._enforce_limits)
            turn.on_reply = cache_is_warm.set
            new_chars = len(request.prompt if request.conversation else join(request.shared, request.prompt))
            self._ledger.apply(TurnBegan(turn.agent, new_chars))
            self.live[job.name] = turn
            try:
                result = await turn.take(request)
                result = result and self._tidied(result, budget, turn)
            finally:
                del self.live[job.name]
                cache_is_warm.set()
                self._spend.settle(sum(each.usage.unpriced_tokens for each in self.live.values()))
                self._pace.changed.fire()
                failure = result.failure.message if result and result.failure else None
                self._ledger.apply(TurnEnded(turn.agent, finished=result is not None, failure=failure))
        if not result:
            raise self._spend.over() or self._interrupted_by or AssertionError("only a limit interrupts a turn")
        return result, turn

    async def _common_files(self, job: Job) -> str:
        state = self._ledger.state
        if not job.task_id or not state.plan.common.paths:
            return ""
        text = await offload(common_files.text, state)
        await self._pace.clock.ticking.wait()
        return text

    async def _warm_cache(self, job: Job, provider: Provider, common: str) -> asyncio.Event:
        if not providers.load(provider, self._settings).caches_shared_text:
            return asyncio.Event()
        choice = models.choose(self._settings, self._ledger.state, job.role, job.task_id, provider)
        is_warm = await self._warming.wait_for(briefs.shared(job.role, self._ledger.memory, common), provider, choice)
        await self._pace.clock.ticking.wait()
        return is_warm

    def _request(self, job: Job, provider: Provider, why: NeedsTurn, budget: float | None, common: str) -> TurnRequest:
        state = self._ledger.state
        attempt = len(state.tasks[job.task_id].attempts) if job.task_id else 0
        choice = models.choose(self._settings, state, job.role, job.task_id, provider)
        shared = briefs.shared(job.role, self._ledger.memory, common)
        return TurnRequest(
            caller=Caller(job.role.role, job.task_id, attempt),
            name=job.name,
            provider=provider,
            prompt=self._prompt(job, why, shared),
            shared=shared,
            conversation=job.conversation.id,
            model=choice.model,
            effort=choice.effort,
            schema=job.schema,
            budget=budget,
        )

    def _prompt(self, job: Job, why: NeedsTurn, shared: str) -> str:
        """An agent that remembers its job is told only what is new."""
        memory = self._ledger.memory
        if job.conversation.id and job.conversation.briefed:
            notes = queries.undelivered(memory.state, job.name)
            return join(briefs.feedback(why), parts.new_guidance(memory, notes)) or template("interrupted")
        if job.conversation.briefed:
            job.converse(self._ledger, replace(job.conversation, briefed=False))
        if not shared:
            return join(template(job.role.prompt), job.brief(memory), briefs.feedback(why))
        # A conversation keeps the shared text that it began with, and the spec may have been edited since.
        return join(shared if job.conversation.id else None, job.brief(memory), briefs.feedback(why))

    def _tidied(self, result: Result, budget: float | None, turn: LiveTurn) -> Result:
        if not result.failure:
            return result
        message = self._ledger.secrets.excerpt(result.failure.message, _FAILURE_CHARS).strip()
        failure = replace(result.failure, message=message)
        if failure.kind is FailureKind.BUDGET and not (budget and turn.usage.cost_usd):
            failure = replace(failure, kind=FailureKind.OTHER)  # a further share would change nothing
        return replace(result, failure=failure)

    def _enforce_limits(self, reporter: LiveTurn) -> None:
        """The agent that crosses the budget stops by itself after its reply, which may be its answer."""
        self._spend.use(reporter.agent.name, reporter.usage)
        if halt := self._spend.over():
            self._interrupted_by = halt
            for turn in self.live.values():
                if turn is not reporter or self._spend.over_tokens():
                    turn.interrupt()

    async def _wait_out(self, job: Job, provider: Provider, failure: Failure, waits: list[int]) -> None:
        if not waits:
            reason = f"{provider} could not be reached in {len(_RETRY_WAITS) + 1} tries: {failure.message}"
            raise Halt(Ending(Cause.PROVIDER, reason, f"Check the network and the provider's status. {RESUME}"))
        seconds = jittered(waits.pop(0))
        message = f"{provider} is retried in {seconds:.0f}s: {one_line(failure.message)}"
        data = {"provider": provider, "until": now() + timedelta(seconds=seconds)}
        self._ledger.apply(Announce("provider:retried", f"{job.name}: {message}", data))
        self._ledger.apply(Activity(job.task_id, message))
        await self._pace.clock.sleep(seconds)
