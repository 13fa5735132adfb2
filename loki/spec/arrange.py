"""Turns a list's order, its parallel marks and its stated dependencies into one graph of the open tasks.

The items are first put into one sequence in which each follows what it needs. Every further edge points backwards in
that sequence, so no cycle can arise.
"""

import re
from itertools import groupby

from loki.contract import graph
from loki.contract.plan import CONTEXT, TaskFile, TaskSpec
from loki.spec import test_first
from loki.spec.items import Allowance, Imported, Item, Listing, named, paragraphs
from loki.spec.source import Fault, require_few

_EDGES_PER_TASK = 10
_PARKED = re.compile(r"\b(?:DEFERRED|SKIPPED|CANCELL?ED|WON'?T ?(?:FIX|DO)|OBSOLETE)\b|^~~.*~~")

Needs = dict[str, dict[str, None]]
"""For each task, the ordered set of those it depends on."""


def arrange(listing: Listing) -> Imported:
    require_few(len(listing.items))
    items = _sequence(listing.items)
    todo = [item for item in items if item.open]
    needs = _stated(items)
    if listing.scheduled:
        _keep_order([item for item in todo if item.beside is not None], needs)
    groups = test_first.groups(items, listing.ordered)
    binding = {id: dict(each) for id, each in needs.items()}
    test_first.link(todo, groups, binding)
    if listing.ordered:
        _keep_order(todo, needs)
    closers = test_first.link(todo, groups, needs)
    flagged = set(closers)
    tasks = [_task(item, list(needs[item.id]), item.id in flagged) for item in listing.items if item.open]
    imported = Imported(
        listing.kind,
        TaskFile(tasks=tasks),
        listing.background,
        done=sum(item.done for item in items),
        notices=[*listing.notices, *_oddities(listing, flagged)],
        tagged=listing.tagged,
    )
    if listing.ordered:
        imported.closers = closers
        for item in todo:
            imported.implied[item.id] = [id for id in needs[item.id] if id not in binding[item.id]]
    return imported


def _task(item: Item, depends_on: list[str], lands_with_next: bool) -> TaskSpec:
    context = f"{CONTEXT}\n{item.context}" if item.context else ""
    return TaskSpec(
        id=item.id,
        title=item.title,
        description=paragraphs(item.body, context),
        depends_on=depends_on,
        priority=item.priority,
        lands_with_next=lands_with_next,
    )


def _sequence(items: list[Item]) -> list[Item]:
    """The author's order, except that an item waits for a later one that it names."""
    places = {item.id: place for place, item in enumerate(items)}
    for item in items:
        if not item.open:  # what it once needed may have been deleted since
            item.needs = [id for id in item.needs if id in places]
    needs = [(item.id, item.needs) for item in items]
    if found := graph.locate(needs):
        place, cause = found
        raise Fault(cause, items[place].line(), "Correct the file, or have a planner read it with `--plan`.")
    return [items[places[id]] for id in graph.sequence(needs, places)]


def _stated(items: list[Item]) -> Needs:
    """The dependencies that the author states. To need a finished item is to need the open ones that it needs."""
    needs: Needs = {}
    stands_for: Needs = {}
    allowance = Allowance()
    for item in items:
        needs[item.id] = {}
        for id in item.needs:
            allowance.spend(len(stands_for[id]))
            needs[item.id] |= stands_for[id]
        stands_for[item.id] = {item.id: None} if item.open else needs[item.id]
    return needs


def _keep_order(todo: list[Item], needs: Needs) -> None:
    """Each stage, a single task or a run of parallel ones, waits for the whole stage before it."""
    before: list[str] = []
    for _, group in groupby(todo, lambda item: item if item.beside is None else item.beside):
        stage = list(group)
        # Between two wide stages one task serves as the gate, which saves an edge from each to each.
        gated = len(before) * len(stage) > _EDGES_PER_TASK * (len(before) + len(stage))
        last_editor: dict[str, str] = {}
        earlier: dict[str, None] = {}
        for item in stage:
            neighbours = [last_editor[name] for name in item.files if name in last_editor]
            neighbours += [id for id in item.after if id in earlier]
            if neighbours:
                awaited = neighbours
            elif gated and item is not stage[0]:
                awaited = [stage[0].id]
            else:
                awaited = before
            needs[item.id] |= dict.fromkeys(awaited)
            last_editor |= dict.fromkeys(item.files, item.id)
            earlier[item.id] = None
        before = list(earlier)


def _oddities(listing: Listing, flagged: set[str]) -> list[str]:
    places = {item.id: place for place, item in enumerate(listing.items)}
    todo = [item for item in listing.items if item.open]

    def is_moved(item: Item) -> bool:
        return listing.ordered and any(places[id] > places[item.id] for id in item.needs)

    half_done = [item.id for item in listing.items if item.done and not all(item.steps)]
    cancelled = [item.id for item in listing.items if item.cancelled]
    steps_done = [item.id for item in todo if item.steps and all(item.steps)]
    parked = [item.id for item in todo if _PARKED.search(item.title)]
    moved = [item.id for item in todo if is_moved(item)]
    red = [item.id for item in todo if item.id in flagged]
    return [
        *named("Left out as finished, though a subtask is still open", half_done),
        *named("Left out as cancelled", cancelled),
        *named("Still open, and so run, though every subtask is finished", steps_done),
        *named("Still open, and so run, though the text says deferred, skipped or the like", parked),
        *named("Moved behind a later task that it depends on", moved),
        *named("Test-first, so while the checks are red the work passes on to the next task", red),
    ]
