"""Decides whether Markdown with checkboxes is beyond doubt a list of work.

It is if it has the shape that a known tool writes, or holds nothing but the list. What a heading or a sentence means
is never guessed here: a box may be a question, a criterion or out of scope, and only a model reads that in any
language. Sending a list to the planner costs one call, while importing prose builds the wrong thing.
"""

import re
from collections import Counter

from loki.spec import mentions, outline
from loki.spec.pieces import Piece, tasks_among
from loki.spec.source import Doubt

SPEC_KIT = "a Spec Kit list"
NUMBERED = "a numbered task list"
CHECKLIST = "a Markdown checklist"

_KIRO_STATES = ("-", "~")  # started and queued
_KIRO_REQUIREMENTS = re.compile(r"^[_*][^\n_*:：]{1,40}[:：] ?[A-Z-]*\d[\d.]*[-,、_*]", re.M)  # noqa: RUF001
_NUMBERED_HEADING = re.compile(r"\W*(?P<word>[^\W\d]*)\s*(?P<number>\d+)")
_UNKNOWN_BOX = re.compile(r"\[[^\]\n]{1,12}\]\s+")
_QUESTION = re.compile(r"[?？؟][*_\s]*$")  # noqa: RUF001


def recognise(pieces: list[Piece], file_stem: str, has_waves: bool) -> str:
    """The kind of list that the pieces make. Raises `Doubt` if they may be something else."""
    tasks = tasks_among(pieces)
    headings = [piece.block.text for piece in pieces if piece.block.kind == "heading"]
    title = headings[0] if headings else ""
    named_tasks = bool(re.search(r"\btasks\b", f"{file_stem} {title}", re.I))
    id_kinds = {mentions.kind_of(task.id) for task in tasks if task.id}
    is_kiro = id_kinds == {""} and (has_waves or any(map(_has_kiro_mark, tasks)))
    _require_plain_boxes(tasks, _KIRO_STATES if is_kiro else ())
    if id_kinds - {"", "T"}:
        raise Doubt("its checkboxes have ids that need not be those of tasks")
    if _is_only_a_list(pieces, title):
        return kind_by_ids(tasks)
    if id_kinds == {"T"} and (named_tasks or any("[P]" in task.block.text for task in tasks)):
        strays = _outside_the_phases(tasks)
    elif is_kiro:
        marked = {task.section for task in tasks if has_waves or _has_kiro_mark(task)}
        strays = [task for task in tasks if task.section not in marked]
    elif id_kinds == {""} and named_tasks:  # OpenSpec
        strays = [task for task in tasks if not _is_numbered_after_its_heading(task)]
    else:
        raise Doubt("it has text or headings beside its checkboxes")
    strays += [task for task in tasks if not task.id]
    strays += _tasks_without_a_box(pieces, id_kinds)
    if lines := [piece.block.line for piece in strays if not piece.block.done]:
        raise Doubt(f"line {min(lines)} does not fit the rest of its list")
    return kind_by_ids(tasks)


def kind_by_ids(tasks: list[Piece]) -> str:
    kinds = {mentions.kind_of(task.id) for task in tasks if task.id}
    if "T" in kinds:
        return SPEC_KIT
    return NUMBERED if kinds else CHECKLIST


def _require_plain_boxes(tasks: list[Piece], open_signs: tuple[str, ...]) -> None:
    """`[-]` means started to one tool and cancelled to another, and a question is nothing to build."""
    for block in (task.block for task in tasks if not task.block.done):
        if block.box and block.box not in open_signs:
            raise Doubt(f"`[{block.box}]` on line {block.line} has no one meaning")
        if _QUESTION.search(block.text[-20:]):
            raise Doubt(f"line {block.line} is a question")


def _is_only_a_list(pieces: list[Piece], title: str) -> bool:
    """Whether there is nothing but checkboxes below one title.

    A TODO file that is being ticked off may have further headings: its title says that all of it is work.
    """
    tasks = tasks_among(pieces)
    others = [piece.block for piece in pieces if not piece.is_task and piece.block.kind != "hidden"]
    if any(block.runs_on for block in outline.walk(task.block for task in tasks)):
        return False
    if title.upper() == "TODO" and any(task.block.done for task in tasks):
        return all(block.kind == "heading" for block in others)
    if not others:
        return True
    is_title = others[0].kind == "heading" or all(task.parents for task in tasks)
    return len(others) == 1 and is_title and others[0].line < tasks[0].block.line


def _has_kiro_mark(task: Piece) -> bool:
    """Whether it has `_Requirements: 1.1_` in any language, or the `(P)` of cc-sdd."""
    return any("(P)" in block.text or _KIRO_REQUIREMENTS.search(block.text) for block in task.block.walk())


def _outside_the_phases(tasks: list[Piece]) -> list[Piece]:
    """Where the headings form a series, such as "Phase 1" and "Phase 2", the tasks under none of that series."""
    headings = {heading for task in tasks for heading in task.section}
    numbered = filter(None, (_NUMBERED_HEADING.match(text) for _, text in headings))
    words = Counter(heading["word"] for heading in numbered if heading["word"])
    series = [word for word, times in words.items() if times > 1]
    if not series:
        return []
    in_series = re.compile("|".join(series))
    return [task for task in tasks if not any(in_series.search(text) for _, text in task.section)]


def _is_numbered_after_its_heading(task: Piece) -> bool:
    """Whether it stands as `2.1` does under `## 2. Name`."""
    headings = filter(None, (_NUMBERED_HEADING.match(text) for _, text in task.section))
    return any((task.id or "").startswith(f"{heading['number']}.") for heading in headings)


def _tasks_without_a_box(pieces: list[Piece], id_kinds: set[str]) -> list[Piece]:
    """Bullets such as `- [WIP] T007 ...`, which have an id of the list and would be lost as prose."""
    boxes = [box for piece in pieces for box in piece.block.boxes()]
    known = {mentions.leading_id(box.text)[0] for box in boxes}
    found = []
    for piece in pieces:
        if piece.is_task or piece.block.kind != "item":
            continue
        box = _UNKNOWN_BOX.match(piece.block.text)
        id, _ = mentions.leading_id(piece.block.text[box.end() if box else 0 :])
        if id and id not in known and mentions.kind_of(id) in id_kinds and (box or mentions.kind_of(id)):
            found.append(piece)
    return found
