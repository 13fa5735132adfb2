"""What the parts of a supervisor wait on."""

import asyncio

from loki.core.life import Paused
from loki.sandbox.clock import Clock
from loki.store.ledger import Ledger
from loki.supervisor.agent_slots import AgentSlots
from loki.waiting import Signal


class Pace:
    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self._ledger = ledger
        self.clock = clock
        self.changed = Signal()
        """Fires after each event and each request, and when a turn or a worker ends."""
        self.landing_lock = asyncio.Lock()
        """Held for a landing or a request, so that a note is either before a landing or after it."""
        self.agent_slots = AgentSlots(lambda: ledger.state.run.jobs, self.changed)

    @property
    def paused(self) -> bool:
        return isinstance(self._ledger.state.life, Paused)

    async def unpaused(self) -> None:
        """Called where nothing is at work, so that a drain becomes a full pause and time stands still."""
        while self.paused:
            self.clock.pause()
            await self.changed.wait()
