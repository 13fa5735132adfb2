"""The budget and the token limit, across all agents at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from loki.contract.errors import Exit
from loki.contract.status import Role
from loki.engine.halt import Halt
from loki.engine.run import Run

_SMALLEST_SHARE = 0.001


class Spend:
    def __init__(self, run: Run) -> None:
        self._run, self._usage = run, run.state.usage
        self._shares: dict[str, float] = {}
        self._guessed = self._guess(0)

    def _guess(self, running: int) -> float:
        """A turn that was cut off has reported no cost, so its tokens count at the average price of the others."""
        usage = self._usage
        price = (usage.cost_usd or 0) / max(usage.tokens - usage.unpriced_tokens, 1)
        return (usage.unpriced_tokens - running) * price

    def settle(self, running: int) -> None:
        """A turn has ended. `running` is the unpriced tokens of those that go on, which their shares cover."""
        self._guessed = self._guess(running)

    @property
    def _spent(self) -> float:
        return (self._usage.cost_usd or 0) + self._guessed

    def over_tokens(self) -> Halt | None:
        limit = self._run.settings.max_tokens
        if limit and self._usage.tokens >= limit:
            return _halt(f"The token limit of {limit:,} is reached: {self._usage.tokens:,} used.", "--max-tokens")
        return None

    def over(self) -> Halt | None:
        budget, spent = self._run.settings.budget, self._spent
        if budget and budget - spent < min(_SMALLEST_SHARE, budget):
            about = "about " * bool(self._guessed)
            return _halt(f"The budget of ${budget:g} is reached: the session has cost {about}${spent:.2f}.", "--budget")
        return self.over_tokens()

    @asynccontextmanager
    async def share(self, name: str, role: Role) -> AsyncIterator[float | None]:
        """Cost is known only when a turn ends, so each process gets a cap out of what no other holds."""
        budget = self._run.settings.budget

        def free() -> float:
            return (budget or 0) - self._spent - sum(self._shares.values())

        await self._run.changed.until(lambda: not budget or not self._shares or free() >= _SMALLEST_SHARE)
        if halt := self.over():
            raise halt
        if not budget:
            yield None
            return
        open_tasks = sum(task.status.open for task in self._run.state.tasks)
        takers = min(self._run.settings.jobs, open_tasks) - len(self._shares) if role is Role.WORKER else 1
        self._shares[name] = free() / max(takers, 1)
        try:
            yield self._shares[name]
        finally:
            del self._shares[name]
            self._run.changed.fire()


def _halt(reason: str, flag: str) -> Halt:
    return Halt(Exit.LIMIT, reason, f"Run `loki resume {flag}` with a higher figure to go on.", gentle=True)
