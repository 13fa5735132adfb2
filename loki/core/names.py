"""The names in receipts and logs of those who are not a task. The brackets keep them apart from task ids."""

PLANNER = "(planner)"
REVIEWER = "(reviewer)"
CHECKS = "(checks)"
