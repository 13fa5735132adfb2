"""Reads a spec: as tasks if it is beyond doubt a list of work, and otherwise as text for the planner."""

from pathlib import Path
from typing import Literal

from loki.contract.plan import Reading
from loki.contract.text import count, one_line
from loki.spec import importing, source
from loki.spec.source import Doubt, Fault


def read(
    data: bytes, path: Path | None, mode: Literal["import", "plan"] | None = None, tag: str | None = None
) -> Reading:
    """`path` is None for standard input. `mode` overrules the guess."""
    name = one_line(path.name) if path else "standard input"
    how = "as asked" if mode == "plan" else "as prose"
    with source.blamed_on(name):
        source.require_short(len(data))
        text = source.decode(data)
        if not text.strip():
            raise Fault("it is empty", next_step="Write down what to build.")
        imported = None
        try:
            if mode != "plan":
                imported = importing.as_list(text, path, mode == "import", tag)
        except Doubt as doubt:
            how = f"as prose, since {one_line(str(doubt), 300)} (`--import` overrules this)"
        if tag is not None and not (imported and imported.tagged):
            raise Fault("`--tag` is for importing a Task Master file that has tags", next_step="Leave it out.")
    if not imported:
        return Reading(mode="plan", summary=f"Read {name} {how}: a planner will split it into tasks.", text=text)
    tasks = count(len(imported.plan.tasks), "task") + " to do" if imported.plan.tasks else "nothing is left to do"
    if imported.done:
        tasks += f", {imported.done} already done"
    return Reading(
        mode="import",
        summary=f"Read {name} as {imported.kind}: {tasks}.",
        text=imported.background,
        plan=imported.plan,
        already_done=imported.done,
        notices=[one_line(notice, 600) for notice in imported.notices],
    )
