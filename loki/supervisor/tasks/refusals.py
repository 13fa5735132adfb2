"""What a refusal by the user's own rules or hooks means for a task whose work cannot land."""

from loki.contract.text import some
from loki.core.commands.tasks import Rejection


class Refusals:
    """Another attempt would meet the same rule, so none is paid for where the rule is what stands in the way."""

    def __init__(self) -> None:
        self._earlier: set[str] = set()

    def weigh(self, rejection: Rejection, steps: tuple[str, ...]) -> Rejection:
        """`steps` were refused in the turn that left this work. An agent that has found another way goes on."""
        if not steps or rejection.free:
            return rejection
        met_again = bool(self._earlier & set(steps))
        self._earlier.update(steps)
        refused = f"Your own rules or hooks refused {some(list(dict.fromkeys(steps)), 3)}."
        if rejection.outcome == "no-change" or met_again:
            advice = "Allow it in your agent's settings or do that step yourself, and then retry the task."
            return rejection._replace(detail=f"{refused} {advice}\n{rejection.detail}", final=True)
        return rejection._replace(detail=f"{rejection.detail}\n{refused}")
