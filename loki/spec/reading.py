"""Tells what kind of spec a file is, and has the reader of that kind import it."""

from pathlib import Path
from typing import Literal

from loki.contract.errors import invalid
from loki.contract.plan import Reading
from loki.contract.text import count, one_line
from loki.spec import documents, own, source, trackers
from loki.spec.arrange import arrange
from loki.spec.items import Imported
from loki.spec.source import Fault


def read(
    data: bytes, path: Path | None, mode: Literal["import", "plan"] | None = None, tag: str | None = None
) -> Reading:
    """`path` is None for standard input. `mode` overrules the guess."""
    name = one_line(path.name) if path else "standard input"
    try:
        text = source.decode(data)
        found = "Read {} as asked" if mode == "plan" else _import(source.unfenced(text), path, mode == "import", tag)
        if tag is not None and (isinstance(found, str) or not found.tagged):
            raise Fault("`--tag` is for importing a Task Master file that has tags", next_step="Leave it out.")
    except Fault as fault:
        place = f"{name}, line {fault.line}" if fault.line else name
        raise invalid(f"{place}: {one_line(fault.cause, 600)}.", fault.next_step) from None
    except RecursionError:
        raise invalid(f"{name}: it is nested too deeply.", "Flatten it.") from None
    if isinstance(found, str):
        return Reading(mode="plan", summary=f"{found.format(name)}: a planner will split it into tasks.", text=text)
    tasks = count(len(found.plan.tasks), "task") + " to do" if found.plan.tasks else "nothing is left to do"
    return Reading(
        mode="import",
        summary=f"Read {name} as {found.kind}: {tasks}" + (f", {found.done} already done." if found.done else "."),
        text=found.background,
        plan=found.plan,
        already_done=found.done,
        notices=[one_line(notice, 600) for notice in found.notices],
    )


def _import(text: str, path: Path | None, forced: bool, tag: str | None) -> Imported | str:
    """For prose, the start of the summary instead."""
    if document := documents.load(text, path.suffix.lower() if path else ""):
        listing = trackers.read(document, tag)
        found = arrange(listing) if listing else own.read(document, path)
        found.notices += document.notices
        return found
    if not forced and not source.BOX_LINE.search(text):
        return "Read {} as prose"
    from loki.spec import checklist

    listing = checklist.read(text, forced)
    return arrange(listing) if listing else "Read {} as prose (`--import` takes its checkboxes for tasks instead)"
