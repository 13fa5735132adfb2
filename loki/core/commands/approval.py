"""What happens to a plan that the user wants to see before any work begins."""

from typing import NamedTuple


class ApprovalWanted(NamedTuple):
    pass


class PlanQuestioned(NamedTuple):
    """The user has answered the plan with a note, so the planner gives it anew."""


class PlanProposed(NamedTuple):
    pass


class PlanApproved(NamedTuple):
    pass
