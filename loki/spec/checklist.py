"""Markdown task lists: plain checklists, Spec Kit, Kiro and OpenSpec. Tells them from prose with checkboxes."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from loki.contract.text import count, one_line, plain, some
from loki.spec import mentions, outline
from loki.spec.items import Item, Listing, fill_ids, finished_line, headline, paragraphs
from loki.spec.outline import Block
from loki.spec.source import BOX_LINE, Fault, require_few

_CRITERIA = re.compile(
    r"acceptance criteri|definition of done|akzeptanzkriterien|critères d.acceptation|crit[eé]rios de ace[pi]ta"
    r"|критерии при[её]мки|验收标准|驗收標準|受け?入れ?(?:基準|条件)|인수 (?:조건|기준)",
    re.I,
)
_RESTATES = re.compile(r"check ?list|validat|verif|criteria|definition of done|\bgates?\b|metrics|checkpoint", re.I)
_TAGS = re.compile(r"(?:[*`]*+\[[^\]\n]{1,20}\][*`]*+(?!\()\s*+)*+")
_TOP_LEVEL_BOX = re.compile(r"^[-*+] \[[ xX]\] (?!\d+\.\d)", re.M)
_BOXES_PER_TASK, _MAX_LINES = 10, 100_000
_CONTEXT_CHARS, _ALL_CONTEXT_CHARS = 400, 500_000

Section = tuple[tuple[int, str], ...]


@dataclass(eq=False)
class Piece:
    """The file is a flat run of these: the outermost checkboxes, and the prose between them."""

    block: Block
    section: Section
    is_task: bool = False
    parents: tuple[str, ...] = ()
    """The plain bullets that it is nested in."""
    is_criterion: bool = False
    id: str | None = None
    merged: bool = False
    """It has become part of a task above it."""
    item: Item | None = None


def read(text: str, forced: bool) -> Listing | None:
    """None for prose."""
    require_few(max(len(_TOP_LEVEL_BOX.findall(text)), len(BOX_LINE.findall(text)) // _BOXES_PER_TASK))
    if text.count("\n") > _MAX_LINES:
        raise Fault(f"it is longer than the limit of {_MAX_LINES:,} lines", next_step="Split it, or use `--plan`.")
    blocks = outline.parse(plain(text))
    has_boxes = any(each.done is not None for block in blocks for each in block.walk())
    pieces = _flatten(blocks, has_boxes or not forced)
    tasks = [piece for piece in pieces if piece.is_task]
    ids = mentions.real_ids([mentions.leading_id(piece.block.text)[0] for piece in tasks])
    for piece, id in zip(tasks, ids, strict=True):
        piece.id = id
    if not forced and not _is_list(pieces, tasks):
        return None
    notices = _sort_out(tasks)
    tasks = [piece for piece in tasks if piece.is_task and not piece.merged]
    if not tasks:
        raise Fault("it has no list to import", next_step="Leave out `--import`, and a planner reads it.")
    require_few(len(tasks))
    _drop_restarted_numbers(tasks)
    items = [_item(piece, id) for piece, id in zip(tasks, fill_ids([piece.id for piece in tasks]), strict=True)]
    _add_context(pieces, min(_CONTEXT_CHARS, _ALL_CONTEXT_CHARS // len(items)))
    notices += _add_dependencies(pieces, tasks, items) + _oddities(blocks, tasks)
    return Listing(_kind(tasks), items, True, _background(pieces), notices)


def _flatten(blocks: list[Block], boxes_only: bool) -> list[Piece]:
    pieces: list[Piece] = []
    headings: list[Block] = []
    section: Section = ()

    def add(block: Block, parents: tuple[str, ...], introduced: bool) -> None:
        if block.kind == "item" and (block.done is not None or not boxes_only):
            pieces.append(Piece(block, section, True, parents, introduced))
        elif any(each.done is not None for each in block.walk()):
            pieces.append(Piece(Block("item", block.line, block.text, marker=block.marker), section))
            for child in block.children:
                add(child, (*parents, one_line(block.text)), introduced or bool(_CRITERIA.search(block.text)))
        else:
            pieces.append(Piece(block, section))

    introduced = False
    for block in blocks:
        if block.kind == "heading":
            headings = [*(each for each in headings if each.level < block.level), block]
            section = tuple((each.line, one_line(each.text)) for each in headings)
        if block.kind in ("heading", "text"):
            introduced = bool(_CRITERIA.search(block.text.rpartition("\n")[2]))
        add(block, (), introduced)
    return pieces


def _is_list(pieces: list[Piece], tasks: list[Piece]) -> bool:
    """Most boxes have ids, or the boxes make up half of the text. Acceptance criteria are prose."""
    named = sum(mentions.names_a_task(piece.id) and not piece.is_criterion for piece in tasks)
    if named >= 3 and 2 * named > sum(not piece.is_criterion for piece in tasks):
        return True
    lines = {True: 0, False: 0}
    for piece in pieces:
        own = (each.text for each in piece.block.walk() if each.kind in ("item", "text") and each.text)
        lines[piece.is_task and not piece.is_criterion] += sum(text.count("\n") + 1 for text in own)
    return lines[True] >= max(lines[False], 1)


def _sort_out(tasks: list[Piece]) -> list[str]:
    """Not every outermost box is a task: `2.1` belongs to `2.`, and a closing checklist only restates the work."""
    numbered = 2 * sum(bool(piece.id) and not piece.is_criterion for piece in tasks) > sum(
        not piece.is_criterion for piece in tasks
    )
    with_ids = {piece.section for piece in tasks if piece.id}
    tops: dict[str, Piece] = {}
    last: Piece | None = None
    restating: dict[str, int] = {}
    blank = []
    for piece in tasks:
        parts, heading = (piece.id or "").split("."), piece.section[-1][1] if piece.section else ""
        parent = next((tops[id] for n in range(1, len(parts)) if (id := ".".join(parts[:n])) in tops), None)
        if numbered and not piece.id and piece.is_criterion and last and last.section == piece.section:
            parent = last
        if parent:
            parent.block.children.append(piece.block)
            piece.merged = True
        elif not piece.block.text and not piece.block.children:
            piece.merged = True
            blank.append(str(piece.block.line))
        elif numbered and piece.section not in with_ids and (piece.is_criterion or _RESTATES.search(heading)):
            piece.is_task = False
            restating[heading] = restating.get(heading, 0) + 1
        else:
            tops[piece.id or ""] = last = piece
    under = some([f'{number} under "{heading}"' for heading, number in restating.items()], 4)
    return [
        *[f"Checkboxes without an id are background, not tasks: {under}."] * bool(restating),
        *[f"Left out, as the checkbox has no text: line {some(blank)}."] * bool(blank),
    ]


def _drop_restarted_numbers(tasks: list[Piece]) -> None:
    """Numbers that begin again under each heading are no ids."""
    numbers = [piece for piece in tasks if piece.id and not mentions.kind_of(piece.id)]
    restarts = sum(piece.id == numbers[0].id for piece in numbers) > 1
    if restarts and len({(piece.section, piece.id) for piece in numbers}) == len(numbers):
        for piece in numbers:
            piece.id = None


def _item(piece: Piece, id: str) -> Item:
    block = piece.block
    text = mentions.leading_id(block.text)[1] if piece.id else block.text
    tags = _TAGS.match(text)
    assert tags
    parallel = "[P]" in tags[0] or text.endswith(" [P]")
    if parallel:
        text = re.sub(r"[*`]{0,2}\[P\][*`]{0,2} ?", "", text, count=1)
    text = re.sub(r"\n(?=[a-z(])", " ", text)  # a sentence that was wrapped
    title, rest = headline(text)
    body = paragraphs(rest, outline.render(block.children), "The list marks this task as optional." * block.optional)
    piece.item = Item(
        id,
        title or id,
        body,
        bool(block.done),
        partial(int, block.line),
        beside=(piece.section, piece.parents) if parallel else None,
        files=mentions.files(text, body) if parallel else (),
        section=piece.section,
        steps=[each.done for child in block.children for each in child.walk() if each.done is not None],
    )
    return piece.item


def _add_context(pieces: list[Piece], room: int) -> None:
    """Each task gets its headings, the openings of their sections, and the prose on both sides of its list."""

    def short(text: str) -> str:
        return text if len(text) <= room else text[:room] + "…"

    openings: dict[Section, str] = {}
    for section, inside in groupby((piece for piece in pieces if not piece.merged), lambda piece: piece.section):
        runs = [list(run) for _, run in groupby(inside, lambda piece: piece.is_task)]
        prose = [
            "" if run[0].is_task else short(outline.render([each.block for each in run if not each.block.level]))
            for run in runs
        ]
        openings[section] = prose[0]
        trail = short(" > ".join(text for _, text in section))
        story = openings.get(section[:-1], "") if len(section) > 2 else ""
        for place, run in enumerate(runs):
            before, after = "".join(prose[max(place - 1, 0) : place]), "".join(prose[place + 1 : place + 2])
            for piece in run:
                if piece.item:
                    piece.item.lead = paragraphs(before, after)
                    where = " > ".join(filter(None, (trail, short(" > ".join(piece.parents)))))
                    piece.item.context = paragraphs(where, story, "" if piece.parents else piece.item.lead)


def _add_dependencies(pieces: list[Piece], tasks: list[Piece], items: list[Item]) -> list[str]:
    owners = {piece.id: piece.item for piece in tasks if piece.id and piece.item}
    if not owners:
        return []
    for piece, item in zip(tasks, items, strict=True):
        for block in piece.block.walk():
            if block.done is not None and (id := mentions.leading_id(block.text)[0]):
                owners.setdefault(id, item)
    references, unplaced = mentions.References(items, owners), []
    for piece, item in zip(tasks, items, strict=True):
        unplaced += [f"{id} (in {item.id})" for id in references.add_stated(item, piece.block.render())]
    references.add_sentences("\n".join(piece.block.render() for piece in pieces if not piece.is_task))
    notice = f"Named as a dependency but not a task, so the file's order holds: {some(list(dict.fromkeys(unplaced)))}."
    return [notice] * bool(unplaced)


def _oddities(blocks: list[Block], tasks: list[Piece]) -> list[str]:
    code = {each.line: each.text for block in blocks for each in block.walk() if each.kind == "code"}
    hidden = [
        str(line) for line, text in sorted(code.items()) if any(each["marker"] for each in BOX_LINE.finditer(text))
    ]
    optional = [piece.item.id for piece in tasks if piece.item and piece.item.open and piece.block.optional]
    return [
        *[f"Checkboxes in code or comments are not tasks: see line {some(hidden)}."] * bool(hidden),
        *[f"{count(len(optional), 'optional task')} will run: {some(optional)}."] * bool(optional),
    ]


def _background(pieces: list[Piece]) -> str:
    kept = (piece for piece in pieces if not piece.merged and not (piece.item and piece.item.open))
    return outline.join([finished_line(piece.item) if piece.item else piece.block.render() for piece in kept])


def _kind(tasks: list[Piece]) -> str:
    kinds = {mentions.kind_of(piece.id) for piece in tasks if piece.id}
    return "a Spec Kit list" if "T" in kinds else "a numbered task list" if kinds else "a Markdown checklist"
