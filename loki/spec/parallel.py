"""The parallelism that a Markdown list states: Spec Kit's `[P]`, cc-sdd's `(P)` and Kiro's `waves`."""

import json
import re
from dataclasses import replace
from itertools import pairwise

from loki.contract.text import one_line
from loki.spec import mentions
from loki.spec.items import Item
from loki.spec.outline import Block
from loki.spec.pieces import Piece

Waves = dict[str, int]
"""The number of the wave that each task is in, by the task's id."""

_LEADING_TAGS = re.compile(r"(?:[*`]*+(?:\[[^\]\n]{1,20}\](?!\()|\(P\))[*`]*+\s*+)*+")
_MARK = re.compile(r"[*`]{0,2}(?:\[P\]|\(P\))[*`]{0,2} ?")


def without_mark(text: str) -> tuple[str, bool]:
    """An item's text after its id without the parallel mark, and whether it had one."""
    tags = _LEADING_TAGS.match(text)
    if (tags and _MARK.search(tags[0])) or text.endswith((" [P]", " (P)")):
        return _MARK.sub("", text, count=1), True
    return text, False


def find_waves(blocks: list[Block]) -> Waves:
    """Kiro ends a list with a JSON block such as `{"waves": [{"id": 0, "tasks": ["1.1", "2.1"]}]}`."""
    for block in blocks:
        if block.kind != "code" or '"waves"' not in block.text:
            continue
        inside = "\n".join(block.text.split("\n")[1:-1])
        waves: Waves = {}
        try:
            for number, wave in enumerate(json.loads(inside, parse_int=str, parse_float=str)["waves"]):
                waves |= dict.fromkeys(wave["tasks"], number)
        except ValueError, TypeError, KeyError:
            continue  # the block is something else, and the file's order holds
        return waves
    return {}


def split_parents(pieces: list[Piece], waves: Waves) -> list[Piece]:
    """Where the file schedules the subtasks of a task, each becomes a task with that one as its heading."""
    result = []
    for piece in pieces:
        subtasks = [child for child in piece.block.children if child.boxes()]
        if not _is_scheduled_by_subtask(piece, subtasks, waves):
            result.append(piece)
            continue
        parent = piece.block
        section = (*piece.section, (parent.line, one_line(parent.text)))
        parts = [Piece(block, section, is_task=True, id=mentions.leading_id(block.text)[0]) for block in subtasks]
        details = [child for child in parent.children if not child.boxes()]
        if details or piece.id in waves:
            result.append(_without_subtasks(piece, details, parts, waves))
        result += parts
    return result


def _without_subtasks(piece: Piece, details: list[Block], subtasks: list[Piece], waves: Waves) -> Piece:
    """A parent that has work of its own stays a task. It joins the first wave of its subtasks, and they wait for it."""
    their_waves = [waves[subtask.id] for subtask in subtasks if subtask.id in waves]
    if piece.id and their_waves:
        waves.setdefault(piece.id, min(their_waves))
    for subtask in subtasks:
        subtask.after = piece.id
    titles = "; ".join(one_line(subtask.block.text, 80) for subtask in subtasks)
    note = Block("text", piece.block.line, f"Leave these to tasks of their own: {titles}")
    return replace(piece, block=replace(piece.block, children=[*details, note]))


def _is_scheduled_by_subtask(piece: Piece, subtasks: list[Block], waves: Waves) -> bool:
    if not piece.is_task or not piece.id or piece.block.done:
        return False
    marks = []
    in_a_wave = False
    for block in subtasks:
        id, text = mentions.leading_id(block.text)
        if block.box is None or not id or not id.startswith(f"{piece.id}."):
            return False
        marks.append(without_mark(text)[1])
        in_a_wave = in_a_wave or id in waves
    return in_a_wave or any(first and second for first, second in pairwise(marks))


def in_order_of_waves(items: list[Item], waves: Waves) -> list[Item]:
    """The items wave by wave. One that is in no wave, such as a checkpoint, follows all that stands above it."""
    places = {}
    latest = -1
    for item in items:
        if item.id in waves:
            latest = max(latest, waves[item.id])
            places[item] = (waves[item.id], 0)
        else:
            places[item] = (latest, 1)
    return sorted(items, key=places.__getitem__)
