"""The two points at which a run minds that its plan needs the user's approval."""

from loki.core import approval, names, queries
from loki.core.commands.approval import PlanProposed, PlanQuestioned
from loki.core.task import Author
from loki.store.ledger import Ledger
from loki.supervisor.halt import Halt
from loki.supervisor.phases.ordering import Orderer


def take_up_notes(ledger: Ledger) -> None:
    """A note sends a planner's plan back. A list that the user wrote stays, and the note goes to its workers."""
    state = ledger.state
    if not state.plan.needs_approval or state.plan.wanted or not queries.undelivered(state, names.PLANNER):
        return
    if any(task.is_open and task.written_by is Author.PLANNER for task in state.tasks):
        ledger.apply(PlanQuestioned())


async def require(ledger: Ledger, orderer: Orderer) -> None:
    """End the run before any worker starts. A list is ordered first, so that what is approved is what runs."""
    if ledger.state.plan.needs_approval and ledger.state.plan.order.implied:
        await orderer.order()
    if ending := approval.wanted(ledger.state):
        ledger.apply(PlanProposed())
        raise Halt(ending)
