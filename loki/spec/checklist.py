"""Reads Markdown task lists: plain checklists, Spec Kit, Kiro, cc-sdd and OpenSpec."""

import re
from collections import Counter
from itertools import groupby

from loki.contract.text import count, one_line, plain, some
from loki.spec import mentions, outline, parallel, shapes
from loki.spec.items import Item, Listing, Section, fill_ids, finished_line, headline, named, paragraphs
from loki.spec.outline import Block
from loki.spec.pieces import Piece, cut, tasks_among
from loki.spec.source import BOX_LINE, Doubt, Fault, require_few

_TOP_LEVEL_BOX = re.compile(r"^[-*+] \[[ xX]\] (?!\d+\.\d)", re.M)
_WRAPPED_LINE = re.compile(r"\n(?=[a-z(])")
_BOXES_PER_TASK = 10
_MAX_LINES = 100_000
_CONTEXT_CHARS = 400
_ALL_CONTEXT_CHARS = 500_000

Items = dict[Piece, Item]


def read(text: str, file_stem: str, forced: bool) -> Listing:
    """Raises `Doubt` for what may be prose, unless the import is `forced`."""
    _require_small(text)
    blocks = outline.parse(plain(text))
    has_boxes = any(block.boxes() for block in blocks)
    pieces = cut(blocks, plain_items_are_tasks=forced and not has_boxes)
    notices = _background_boxes(pieces)
    notices += named("Left out, as the checkbox has no text", [f"line {p.block.line}" for p in pieces if _is_blank(p)])
    pieces = [piece for piece in pieces if not _is_blank(piece)]
    tasks = tasks_among(pieces)
    if not tasks and forced:
        raise Fault("it has no list to import", next_step="Leave out `--import`, and a planner reads it.")
    if not tasks:
        raise Doubt("none of its checkboxes is a task")
    waves = parallel.find_waves(blocks)
    kind = shapes.kind_by_ids(tasks) if forced else shapes.recognise(pieces, file_stem, bool(waves))

    pieces = parallel.split_parents(pieces, waves)
    tasks = tasks_among(pieces)
    require_few(len(tasks))
    ids = fill_ids([task.id for task in tasks])
    items = {task: _item(task, id, waves) for task, id in zip(tasks, ids, strict=True)}
    _add_context(pieces, items)
    notices += _add_dependencies(pieces, items)
    notices += _oddities(blocks, items)
    in_order = parallel.in_order_of_waves(list(items.values()), waves)
    background = _background(pieces, items)
    return Listing(kind, in_order, ordered=True, background=background, notices=notices, scheduled=bool(waves))


def _require_small(text: str) -> None:
    """The limits are checked before the file is parsed, which takes far longer."""
    require_few(len(_TOP_LEVEL_BOX.findall(text)))
    require_few(len(BOX_LINE.findall(text)) // _BOXES_PER_TASK)
    if text.count("\n") > _MAX_LINES:
        raise Fault(f"it is longer than the limit of {_MAX_LINES:,} lines", next_step="Split it, or use `--plan`.")


def _is_blank(piece: Piece) -> bool:
    return piece.is_task and not piece.block.text and not piece.block.children


def _item(task: Piece, id: str, waves: parallel.Waves) -> Item:
    block = task.block
    text = mentions.leading_id(block.text)[1] if task.id else block.text
    text, is_marked = parallel.without_mark(text)
    text = _WRAPPED_LINE.sub(" ", text)
    title, rest = headline(text)
    body = paragraphs(rest, outline.render(block.children))
    if block.optional:
        body = paragraphs(body, "The list marks this task as optional.")
    item = Item(id, title or id, body, block.done, line=lambda: block.line, section=task.section)
    item.steps = [box.done for box in block.boxes() if box is not block]
    if task.after:
        item.after.append(task.after)
    if id in waves:
        item.beside = waves[id]
    elif is_marked:
        item.beside = (task.section, task.parents)
    if item.beside is not None:
        item.files = mentions.files(text, body)
    return item


def _add_context(pieces: list[Piece], items: Items) -> None:
    """Each task gets its headings, the opening of the section above, and the prose on both sides of its list."""
    room = min(_CONTEXT_CHARS, _ALL_CONTEXT_CHARS // len(items))

    def short(text: str) -> str:
        return text if len(text) <= room else text[:room] + "…"

    def prose_of(run: list[Piece]) -> str:
        return short(outline.render(p.block for p in run if not p.is_task and p.block.kind != "heading"))

    openings: dict[Section, str] = {}
    for section, inside in groupby(pieces, lambda piece: piece.section):
        runs = [list(run) for _, run in groupby(inside, lambda piece: piece.is_task)]
        prose = ["", *map(prose_of, runs), ""]
        openings[section] = prose[1]
        headings = short(" > ".join(text for _, text in section))
        story = openings.get(section[:-1], "") if len(section) > 2 else ""
        for run, before, after in zip(runs, prose, prose[2:], strict=False):
            for task in tasks_among(run):
                item = items[task]
                item.lead = paragraphs(before, after)
                trail = " > ".join(filter(None, (headings, short(" > ".join(task.parents)))))
                item.context = paragraphs(trail, story, "" if task.parents else item.lead)


def _add_dependencies(pieces: list[Piece], items: Items) -> list[str]:
    """Sets what each item says that it needs. Returns a notice if one names something that is no task."""
    owners = {task.id: item for task, item in items.items() if task.id}
    if not owners:
        return []
    for task, item in items.items():
        for box in task.block.boxes():
            if id := mentions.leading_id(box.text)[0]:
                owners.setdefault(id, item)
    references = mentions.References(list(items.values()), owners)
    unplaced = []
    for task, item in items.items():
        for id in dict.fromkeys(references.add_stated(item, task.block.render())):
            unplaced.append(f"{id} (in {item.id})")
    references.add_sentences("\n".join(piece.block.render() for piece in pieces if not piece.is_task))
    return named("Named as a dependency but not a task, so the file's order holds", unplaced)


def _background_boxes(pieces: list[Piece]) -> list[str]:
    headings = Counter(piece.heading for piece in pieces if not piece.is_task and piece.block.box is not None)
    places = [f'{number} under "{one_line(heading, 60)}"' for heading, number in headings.items()]
    return named("Checkboxes without an id are background, not tasks", places)


def _oddities(blocks: list[Block], items: Items) -> list[str]:
    notices = []
    code = [block for block in outline.walk(blocks) if block.kind in ("code", "hidden")]
    if lines := sorted({block.line for block in code if _holds_a_checklist(block.text)}):
        notices.append(f"Checkboxes in code or comments are not tasks: see line {some(list(map(str, lines)))}.")
    todo = {item.id: task.block for task, item in items.items() if item.open}
    if optional := [id for id, block in todo.items() if block.optional]:
        notices.append(f"{count(len(optional), 'optional task')} will run: {some(optional)}.")
    return notices + named("Not ticked, and so run", [f"{id} [{block.box}]" for id, block in todo.items() if block.box])


def _holds_a_checklist(code: str) -> bool:
    return any(line["marker"] for line in BOX_LINE.finditer(code))


def _background(pieces: list[Piece], items: Items) -> str:
    """The file without its open tasks, and with one line for each finished one."""
    parts = []
    for piece in pieces:
        if not piece.is_task:
            parts.append(piece.block.render())
        elif items[piece].done:
            parts.append(finished_line(items[piece]))
    return outline.join(parts)
