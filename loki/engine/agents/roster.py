"""Which provider takes a turn: the one asked for or, while that cools down, a fallback."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from loki import providers
from loki.contract.base import now
from loki.contract.session import Cooldown
from loki.contract.status import Provider
from loki.engine.run import Run
from loki.providers.base import Adapter, Failure

_FIRST_WAIT, _LONGEST_WAIT = 5, 900


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.8, 1.2)


def _shown(moment: datetime) -> str:
    return f"{moment.astimezone():%a %d %b %H:%M:%S}"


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
        """Waits if all of them cool down. A reset time is a time of day, so a pause does not move it.

        `say` is told why, again after each change in the session, and may raise to end the wait.
        """
        run, session, waiting = self._run, self._state.session, None
        choices = [wanted, *run.settings.fallback]
        try:
            while True:
                cooling = {each.provider: each.until for each in self._state.cooldowns if each.until > now()}
                if free := next((each for each in choices if each not in cooling), None):
                    return free
                first = min(choices, key=cooling.__getitem__)
                waiting = f"Waiting for {first}'s limit to reset at {_shown(cooling[first])}."
                session.reason = session.reason if run.paused else waiting
                say(waiting)
                with suppress(TimeoutError):  # at most a minute, since a timer stops while the machine sleeps
                    async with asyncio.timeout(min((cooling[first] - now()).total_seconds(), 60)):
                        await run.changed.wait()
        finally:
            if waiting and session.reason == waiting:
                session.reason = None
                run.changed.fire()  # others may still wait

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
        message = f"{provider} is limited until {_shown(until)}: {failure.message}"
        self._run.ledger.emit("provider:limited", message, provider=provider, until=until)

    def worked(self, provider: Provider) -> None:
        self._streak[provider] = 0
