"""The budget and the token limit, across all agents at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from loki.contract.session import Usage
from loki.contract.settings import Settings
from loki.contract.status import Role
from loki.core.life import Cause, Ending
from loki.store.ledger import Ledger
from loki.supervisor.halt import Halt
from loki.supervisor.pace import Pace

_SMALLEST_SHARE = 0.001


class Spend:
    def __init__(self, ledger: Ledger, pace: Pace, settings: Settings) -> None:
        self._ledger = ledger
        self._pace = pace
        self._settings = settings
        self._shares: dict[str, float] = {}
        self._used: dict[str, float] = {}
        self._guessed = 0.0
        self.settle(0)

    def settle(self, running: int) -> None:
        """Tokens of a model with no known price, in a turn that was cut off, count at the average price of the others.

        `running` is the unpriced tokens of the turns that go on, which their shares cover.
        """
        usage = self._usage
        price = (usage.cost_usd or 0) / max(usage.tokens - usage.unpriced_tokens, 1)
        self._guessed = (usage.unpriced_tokens - running) * price

    def use(self, name: str, usage: Usage) -> None:
        """Record what a running turn has spent so far. That much of its share is in the session's total already."""
        self._used[name] = usage.cost_usd or 0

    def over_tokens(self) -> Halt | None:
        limit = self._settings.max_tokens
        if limit and self._usage.tokens >= limit:
            return _halt(f"The token limit of {limit:,} is reached: {self._usage.tokens:,} used.", "--max-tokens")
        return None

    def over(self) -> Halt | None:
        budget = self._settings.budget
        if budget and budget - self._spent < min(_SMALLEST_SHARE, budget):
            is_estimate = self._guessed or self._usage.estimated_usd
            cost = f"about ${self._spent:.2f}" if is_estimate else f"${self._spent:.2f}"
            return _halt(f"The budget of ${budget:g} is reached: the session has cost {cost}.", "--budget")
        return self.over_tokens()

    @asynccontextmanager
    async def share(self, name: str, role: Role) -> AsyncIterator[float | None]:
        """Each process gets a cap out of what no other holds, at which it stops itself between two steps."""
        budget = self._settings.budget
        await self._pace.changed.until(lambda: not self._shares or self._free >= _SMALLEST_SHARE)
        if halt := self.over():
            raise halt
        if not budget:
            yield None
            return
        self._used.pop(name, None)
        self._shares[name] = self._free / self._takers(role)
        try:
            yield self._shares[name]
        finally:
            del self._shares[name]
            self._pace.changed.fire()

    @property
    def _usage(self) -> Usage:
        return self._ledger.state.agents.usage

    @property
    def _spent(self) -> float:
        return (self._usage.cost_usd or 0) + self._guessed

    @property
    def _free(self) -> float:
        held = sum(max(share - self._used.get(name, 0), 0) for name, share in self._shares.items())
        return (self._settings.budget or 0) - self._spent - held

    def _takers(self, role: Role) -> int:
        """How many agents may yet ask for a share of what is free."""
        if role is not Role.WORKER:
            return 1
        open_tasks = sum(task.is_open for task in self._ledger.state.tasks)
        return max(min(self._settings.jobs, open_tasks) - len(self._shares), 1)


def _halt(reason: str, flag: str) -> Halt:
    return Halt(Ending(Cause.LIMIT, reason, f"Run `loki resume {flag}` with a higher figure to go on."), gentle=True)
