"""A Markdown file as a flat run of pieces: its outermost checkboxes with their ids, and the prose between them."""

import re
from dataclasses import dataclass

from loki.contract.text import one_line
from loki.spec import mentions
from loki.spec.items import Section
from loki.spec.outline import Block

_SPEC_KIT_SELF_CHECK = re.compile(r"\W*Validation Checklist", re.I)
"""The heading under which Spec Kit's template checks the list itself."""


@dataclass(eq=False)
class Piece:
    block: Block
    section: Section
    is_task: bool = False
    parents: tuple[str, ...] = ()
    """The bullets that it is nested in."""
    id: str | None = None
    after: str | None = None
    """The id of the task that it was split off from."""

    @property
    def heading(self) -> str:
        return self.section[-1][1] if self.section else ""


def tasks_among(pieces: list[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece.is_task]


def cut(blocks: list[Block], plain_items_are_tasks: bool) -> list[Piece]:
    pieces = _flatten(blocks, plain_items_are_tasks)
    tasks = tasks_among(pieces)
    candidates = [mentions.leading_id(task.block.text)[0] for task in tasks]
    for task, id in zip(tasks, mentions.real_ids(candidates), strict=True):
        task.id = id
    pieces = _nest_by_number(pieces)
    _drop_restarted_numbers(tasks_among(pieces))
    _set_aside_closing_checklists(tasks_among(pieces))
    return pieces


def _flatten(blocks: list[Block], plain_items_are_tasks: bool) -> list[Piece]:
    pieces: list[Piece] = []

    def add(block: Block, section: Section, parents: tuple[str, ...]) -> None:
        if block.box is not None or (block.kind == "item" and plain_items_are_tasks):
            pieces.append(Piece(block, section, is_task=True, parents=parents))
        elif block.boxes():
            pieces.append(Piece(Block("item", block.line, block.text, marker=block.marker), section))
            for child in block.children:
                add(child, section, (*parents, one_line(block.text)))
        else:
            pieces.append(Piece(block, section))

    headings: list[Block] = []
    section: Section = ()
    for block in blocks:
        if block.kind == "heading":
            headings = [heading for heading in headings if heading.level < block.level]
            headings.append(block)
            section = tuple((heading.line, one_line(heading.text)) for heading in headings)
        add(block, section, ())
    return pieces


def _nest_by_number(pieces: list[Piece]) -> list[Piece]:
    """`2.1` belongs to the checkbox `2.`, whether it is indented or not."""
    kept = []
    outermost: dict[str, Piece] = {}
    for piece in pieces:
        parts = (piece.id or "").split(".")
        ancestors = [".".join(parts[:length]) for length in range(1, len(parts))]
        parent = next((outermost[id] for id in ancestors if id in outermost), None)
        if parent:
            parent.block.children.append(piece.block)
            continue
        kept.append(piece)
        if piece.id:
            outermost[piece.id] = piece
    return kept


def _drop_restarted_numbers(tasks: list[Piece]) -> None:
    """Numbers that begin again under each heading are no ids."""
    numbered = [task for task in tasks if task.id and not mentions.kind_of(task.id)]
    restarts = sum(task.id == numbered[0].id for task in numbered) > 1
    unique_in_sections = len({(task.section, task.id) for task in numbered}) == len(numbered)
    if restarts and unique_in_sections:
        for task in numbered:
            task.id = None


def _set_aside_closing_checklists(tasks: list[Piece]) -> None:
    """In a list with ids, a section without any is background if it is ticked off or is Spec Kit's own checklist."""
    sections_with_ids = {task.section for task in tasks if task.id}
    if not sections_with_ids:
        return
    for task in tasks:
        if task.section not in sections_with_ids and (task.block.done or _SPEC_KIT_SELF_CHECK.match(task.heading)):
            task.is_task = False
