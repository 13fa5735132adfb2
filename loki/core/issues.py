"""Which of the GitHub issues that a session began from its result has settled."""

from loki.contract.status import Standing
from loki.core.requirement import RequirementRecord
from loki.core.state import State

_SETTLED = (Standing.PROVED, Standing.READ, Standing.ACCEPTED)


def proved(state: State) -> list[int]:
    """The issues whose requirements are proved, read or accepted, on the result as it is now."""
    source = state.plan.source
    if not source or not state.testing.reviewed or state.testing.commit != state.tip:
        return []
    numbers = []
    for number in source.open_issues:
        # A planner's requirements do not say which issue they come from, so then all of them must be settled.
        own = [each for each in state.requirements if not source.is_imported or _is_of_issue(each, number)]
        if own and all(requirement.standing in _SETTLED for requirement in own):
            numbers.append(number)
    return numbers


def _is_of_issue(requirement: RequirementRecord, number: int) -> bool:
    """Issue 12 is the task `12`, and an edit after that has landed becomes `12-1`."""
    return requirement.id.partition("-")[0] == str(number)
