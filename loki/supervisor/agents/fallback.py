"""Which provider takes a turn: the one asked for or, while that cools down, a fallback."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from loki.contract.base import now
from loki.contract.session import Cooldown
from loki.contract.status import Provider
from loki.core.commands.agents import AgentsWait, ProviderLimited
from loki.providers.base import Failure
from loki.store.ledger import Ledger
from loki.supervisor.agents.shared_limits import SharedLimits
from loki.supervisor.pace import Pace
from loki.waiting import offload

_FIRST_WAIT = 5
_LONGEST_WAIT = 900
_LONGEST_STREAK = 10
_LONGEST_TIMER = 60  # a timer stops while the machine sleeps


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.8, 1.2)


class Fallback:
    def __init__(self, ledger: Ledger, pace: Pace, fallbacks: list[Provider]) -> None:
        self._ledger = ledger
        self._pace = pace
        self._fallbacks = fallbacks
        self._streak: Counter[Provider] = Counter()
        self._shared = SharedLimits(ledger.files)
        self._sharing = asyncio.Lock()

    async def pick(self, wanted: Provider, say: Callable[[str], None]) -> Provider:
        """Waits if all of them cool down. A reset time is a time of day, so a pause does not move it.

        `say` is told why, again after each change in the session, and may raise to end the wait.
        """
        choices = [wanted, *self._fallbacks]
        has_waited = False
        try:
            while True:
                await self._share_limits()
                cooling = self._cooling()
                if free := [each for each in choices if each not in cooling]:
                    return free[0]
                first = min(choices, key=cooling.__getitem__)
                line = f"Waiting for {first}'s limit to reset at {_shown(cooling[first])}."
                has_waited = True
                self._ledger.apply(AgentsWait(line))
                say(line)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min((cooling[first] - now()).total_seconds(), _LONGEST_TIMER)):
                        await self._pace.changed.wait()
        finally:
            if has_waited:
                self._ledger.apply(AgentsWait(None))
                self._pace.changed.fire()  # others may still wait

    def cool(self, provider: Provider, failure: Failure) -> None:
        current = self._cooling().get(provider)
        stated = failure.resets_at if failure.resets_at and failure.resets_at > now() else None
        if current and not (stated and stated > current):
            return  # another worker has met the same limit
        backoff = min(_FIRST_WAIT * 2 ** self._streak[provider], _LONGEST_WAIT)
        until = stated or now() + timedelta(seconds=jittered(backoff))
        self._streak[provider] = min(self._streak[provider] + 1, _LONGEST_STREAK)
        cooldown = Cooldown(provider=provider, until=until, reason=failure.message)
        self._ledger.apply(ProviderLimited(cooldown, f"{provider} is limited until {_shown(until)}: {failure.message}"))

    def worked(self, provider: Provider) -> None:
        self._streak[provider] = 0

    async def _share_limits(self) -> None:
        """Tell the other sessions of this one's limits, and take on theirs."""
        async with self._sharing:
            own = list(self._ledger.state.agents.cooldowns)
            for cooldown, owner in (await offload(self._shared.exchange, own)).items():
                if cooldown.until > self._cooling().get(cooldown.provider, now()):
                    said = f"{cooldown.provider} is limited until {_shown(cooldown.until)}, as session {owner} found."
                    self._ledger.apply(ProviderLimited(cooldown, said))

    def _cooling(self) -> dict[Provider, datetime]:
        return {each.provider: each.until for each in self._ledger.state.agents.cooldowns if each.until > now()}


def _shown(moment: datetime) -> str:
    return f"{moment.astimezone():%a %d %b %H:%M:%S}"
