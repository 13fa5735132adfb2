"""Reads a spec: as tasks if it is beyond doubt a list of work, and otherwise as text for the planner."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from loki.contract.errors import invalid
from loki.contract.plan import Reading
from loki.contract.text import count, one_line, some
from loki.spec import parts
from loki.spec.choosing import Choice, choose
from loki.spec.documents import JSON_SUFFIXES
from loki.spec.gathering import Checkout, Gathering
from loki.spec.items import Imported, paragraphs
from loki.spec.locating import GITHUB
from loki.spec.parts import Part
from loki.spec.source import Doubt

Mode = Literal["import", "plan"]

_LONGEST_FILE_NAME = 60


def read(given: Sequence[Path | Part], checkout: Checkout, mode: Mode | None = None, tag: str | None = None) -> Reading:
    """Reads files, folders, and parts that come from elsewhere, as one spec. `mode` overrules the guess."""
    gathering = Gathering(checkout)
    for each in given:
        if isinstance(each, Path):
            gathering.add_named(each)
        else:
            gathering.add(each)
    name = some([one_line(each.name) or "." for each in given], 4)
    texts = [part for part in gathering.parts if part.text.strip()]
    if not texts:
        cause = f"There is no text in {name} that Loki can read, as is the case with a picture or a scan."
        raise invalid(cause, "Write down what to build, and name that file too.")

    choice = None
    how = "as asked" if mode == "plan" else "as prose"
    try:
        if mode != "plan":
            choice = choose(texts, mode == "import", tag)
    except Doubt as doubt:
        how = f"as prose, since {one_line(str(doubt), 300)} (`--import` overrules this)"
    if tag is not None and not (choice and choice.imported.tagged):
        raise invalid(f"{name}: `--tag` is for importing a Task Master file that has tags.", "Leave it out.")

    _complete(gathering, choice)
    reading = Reading(
        mode="import" if choice else "plan",
        summary=_summary(name, choice.imported)
        if choice
        else f"Read {name} {how}: a planner will split it into tasks.",
        text=_text(gathering.parts, choice),
        files=[str(part.path) for part in gathering.parts if part.path],
        attachments=_attachments(gathering.parts),
        notices=gathering.notices(),
    )
    if further := [part.name for part in gathering.parts if part not in given and part.path not in given]:
        reading.summary += f" The spec includes {some(further)}."
    for part in gathering.parts:
        if part.issues:
            reading.issues = [int(item.id) for item in part.issues.items if item.open]
    if choice:
        reading.plan = choice.imported.plan
        reading.already_done = choice.imported.done
        reading.notices += choice.imported.notices
    if choice and mode != "import":
        reading.implied = choice.imported.implied
        reading.closers = choice.imported.closers
    reading.notices = [one_line(notice, 600) for notice in reading.notices]
    return reading


def _complete(gathering: Gathering, choice: Choice | None) -> None:
    """Adds the files that belong to those that were given."""
    first_added = len(gathering.parts)
    if choice:
        for path in choice.imported.spec_paths:
            gathering.add_named(path)
    for part in list(gathering.parts):
        if part.path and parts.is_named_as_a_list(part.path) and part.path.suffix.lower() == ".md":
            gathering.add_companions(part.path)
    for part in list(gathering.parts):
        is_data = part.path and part.path.suffix.lower() in JSON_SUFFIXES
        if not (part.issues or is_data or (choice and part is choice.part)):
            gathering.follow(part, part.text)
    if not choice or choice.imported.kind == GITHUB:
        return
    if choice.imported.plan.background is not None:  # it stands in place of the text of the task file's spec
        for part in gathering.parts[first_added:]:
            part.text = ""
    words = [f"{task.title}\n{task.description}" for task in choice.imported.plan.tasks]
    gathering.follow(choice.part, paragraphs(choice.imported.background, *words))


def _summary(name: str, imported: Imported) -> str:
    tasks = count(len(imported.plan.tasks), "task") + " to do" if imported.plan.tasks else "nothing is left to do"
    if imported.done:
        tasks += f", {imported.done} already done"
    return f"Read {name} as {imported.kind}: {tasks}."


def _text(all_parts: list[Part], choice: Choice | None) -> str:
    """What agents are shown: an imported list's background, then each further file under its name."""
    background = choice.imported.background if choice else ""
    shown = [part for part in all_parts if part.text.strip() and not (choice and part is choice.part)]
    if not shown:
        has_files = any(part.pictures or part.original for part in all_parts)
        return background or ("The spec is its tasks and its files." if has_files else "")
    if len(shown) == 1 and shown[0].is_named and not background:
        return shown[0].text
    contents = f"The spec has these files, which follow: {some([part.name for part in shown], 30)}."
    return paragraphs(contents, background, *map(_as_file, shown))


def _as_file(part: Part) -> str:
    origin = f' for-reference-from="{part.pointed_to_by.name}"' if part.pointed_to_by else ""
    text = part.text.strip("\n").replace("</file>", "<\\/file>")
    return f'<file name="{part.name}"{origin}>\n{text}\n</file>'


def _attachments(all_parts: list[Part]) -> dict[str, bytes]:
    """`mockups/home.png` is handed over as `mockups--home.png`."""
    attachments: dict[str, bytes] = {}
    for part in all_parts:
        attachments |= part.pictures
        if part.original is None:
            continue
        name = re.sub(r"[^\w.-]", "_", part.name.replace("/", "--"))[-_LONGEST_FILE_NAME:].lstrip(".-")
        if name.lower() in map(str.lower, attachments):
            name = f"{len(attachments)}-{name}"
        attachments[name] = part.original
    return attachments
