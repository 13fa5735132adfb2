"""Which provider takes a turn: the one asked for or, while that cools down, a fallback."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from datetime import timedelta

from loki import providers
from loki.contract.base import now
from loki.contract.session import Cooldown
from loki.contract.status import Provider
from loki.engine.run import Run
from loki.providers.base import Adapter, Failure

_FIRST_WAIT, _LONGEST_WAIT = 5, 900


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.8, 1.2)


class Roster:
    def __init__(self, run: Run) -> None:
        self._run, self._state = run, run.state
        self._adapters: dict[Provider, Adapter] = {}
        self._streak: Counter[Provider] = Counter()

    def adapter(self, provider: Provider) -> Adapter:
        if provider not in self._adapters:
            self._adapters[provider] = providers.load(provider, self._run.settings)
        return self._adapters[provider]

    async def pick(self, wanted: Provider, say: Callable[[str], None]) -> Provider:
        """Waits if all of them cool down. A reset time is a time of day, so a pause does not move it."""
        choices = [wanted, *self._run.settings.fallback]
        session, waiting = self._state.session, None
        while True:
            cooling = {each.provider: each.until for each in self._state.cooldowns if each.until > now()}
            if free := next((each for each in choices if each not in cooling), None):
                if waiting and session.reason == waiting:
                    session.reason = None
                return free
            first = min(choices, key=cooling.__getitem__)
            waiting = f"Waiting for {first}'s limit to reset at {cooling[first].astimezone():%a %H:%M:%S}."
            session.reason = session.reason if self._run.paused else waiting
            say(waiting)
            await asyncio.sleep(min((cooling[first] - now()).total_seconds(), 60))  # sleep stops with the machine

    def cool(self, provider: Provider, failure: Failure) -> None:
        cooling = [each for each in self._state.cooldowns if each.until > now()]
        current = next((each for each in cooling if each.provider is provider), None)
        until = failure.resets_at if failure.resets_at and failure.resets_at > now() else None
        if current and not (until and until > current.until):
            return  # another worker met the same limit
        backoff = min(_FIRST_WAIT * 2 ** self._streak[provider], _LONGEST_WAIT)
        until = until or now() + timedelta(seconds=jittered(backoff))
        self._streak[provider] = min(self._streak[provider] + 1, 10)
        cooldown = Cooldown(provider=provider, until=until, reason=failure.message)
        self._state.cooldowns = [*(each for each in cooling if each is not current), cooldown]
        message = f"{provider} is limited until {until.astimezone():%a %H:%M:%S}: {failure.message}"
        self._run.ledger.emit("provider:limited", message, provider=provider, until=until)

    def worked(self, provider: Provider) -> None:
        self._streak[provider] = 0
