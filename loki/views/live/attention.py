"""What the live view says to a user who is looking elsewhere, through the terminal's title and its bell."""

from loki.contract.session import Overview
from loki.contract.status import TaskStatus
from loki.contract.text import one_line, some

PLAN_WAITS = "Loki needs you: the plan waits for approval"


def needs(overview: Overview) -> list[str]:
    """List what waits for the user, each in a few words. The bell rings when the list gains an entry."""
    found = []
    for task in overview.tasks:
        if task.question:
            found.append(f"{task.id} asks")
        elif task.status is TaskStatus.FAILED:
            found.append(f"{task.id} failed")
    return found


def title(overview: Overview) -> str:
    waiting = needs(overview)
    if waiting:
        return one_line(f"Loki needs you: {some(waiting, 2)}", 100)
    status = overview.status
    if not status.tasks.total:
        return f"Loki: {status.session.status}"
    return f"Loki: {status.session.status}, {status.tasks.completed}/{status.tasks.total} landed"
