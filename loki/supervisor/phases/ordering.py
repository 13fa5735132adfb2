"""Asks the planner which tasks of an imported list really depend on each other."""

from dataclasses import dataclass

from loki.core import ordering, roles
from loki.core.answers import Order
from loki.core.commands.plan import ListOrdered, OrderingFailed
from loki.core.life import Cause
from loki.prompts import orders
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.halt import Halt


@dataclass
class Orderer:
    ledger: Ledger
    consultant: Consultant

    async def order(self) -> None:
        """If the planner fails, the file's order runs. A limit of the user's ends the run, and the next one asks."""
        try:
            answer = await self.consultant.ask(roles.ORDERER, orders.brief, self._objection)
        except Halt as halt:
            if halt.ending.cause not in (Cause.FAILED, Cause.PROVIDER):
                raise
            self.ledger.apply(OrderingFailed(halt.ending.reason or ""))
        else:
            self.ledger.apply(ListOrdered(answer))

    def _objection(self, answer: Order) -> str | None:
        schedule = ordering.schedule(self.ledger.state, answer.tasks)
        return schedule if isinstance(schedule, str) else None
