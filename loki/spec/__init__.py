"""A file in, a task graph out."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from loki.contract.errors import invalid
from loki.contract.plan import MAX_SPEC_BYTES, Reading, TaskFile
from loki.contract.text import count
from loki.contract.validation import explain
from loki.spec import graph


def read(
    data: bytes, path: Path | None, mode: Literal["import", "plan"] | None = None, tag: str | None = None
) -> Reading:
    """`path` is None for standard input. `mode` overrules the guess."""
    name = path.name if path else "standard input"
    if len(data) > MAX_SPEC_BYTES:
        raise invalid(f"{name} is larger than 5 MB.", "Split it.")
    text = data.decode("utf-8-sig")
    if mode == "plan" or not text.lstrip().startswith("{"):
        return Reading(mode="plan", summary=f"Read {name} as prose: a planner will split it into tasks.", text=text)
    try:
        plan = TaskFile.model_validate_json(text)
    except ValidationError as error:
        raise invalid(f"{name}: {explain(error, TaskFile)}.", "Correct the file.") from None
    for number, task in enumerate(plan.tasks, 1):
        task.id = task.id or str(number)
    if problem := graph.problem([(task.id or "", task.depends_on) for task in plan.tasks]):
        raise invalid(f"{name}: {problem}.", "Correct the file.")
    summary = f"Read {name} as a Loki task file: {count(len(plan.tasks), 'task')}."
    return Reading(mode="import", summary=summary, text="", plan=plan)
