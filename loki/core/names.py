"""The names in receipts and logs of those who are not a task. The brackets keep them apart from task ids."""

PLANNER = "(planner)"
REVIEWER = "(reviewer)"
CHECKS = "(checks)"


def numbered(name: str, number: int) -> str:
    """The name of one of several agents that play a role at once. The first has the role's own."""
    return f"{name.removesuffix(')')}-{number + 1})" if number else name


def is_reviewer(name: str) -> bool:
    return name == REVIEWER or name.startswith(REVIEWER.replace(")", "-"))
