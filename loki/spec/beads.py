"""The typed links between the issues of Beads, of which only some set an order."""

from loki.contract.text import one_line
from loki.spec.items import Allowance, Item, named, paragraphs
from loki.spec.rows import Row, as_text

_BLOCKING = ("blocks", "conditional-blocks", "waits-for")
_PARENT_CHARS = 2000


def link(rows: dict[Item, Row]) -> list[str]:
    """Sets what each issue needs. Returns a notice if a link leads out of the file.

    A child waits for whatever blocks its parent, and a parent, such as an epic, waits for its children.
    """
    items = {item.id: item for item in rows}
    blockers: dict[Item, list[Item]] = {item: [] for item in rows}
    parents: dict[Item, Item] = {}
    missing = []
    for item, row in rows.items():
        for kind, id in map(_kind_and_target, row.links()):
            if id not in items:
                if kind in _BLOCKING and item.open:
                    missing.append(f"{id} (in {item.id})")
            elif kind in _BLOCKING:
                blockers[item].append(items[id])
            elif kind == "parent-child":
                parents[item] = items[id]
    allowance = Allowance()
    for item in rows:
        # A finished issue blocks nothing, whatever it once waited for.
        awaited = list(blockers[item]) if item.open else []
        for ancestor in _ancestors(item, parents, allowance):
            if item.open and ancestor.open:
                awaited += [each for each in blockers[ancestor] if ancestor not in _ancestors(each, parents, allowance)]
        allowance.spend(len(awaited))
        item.needs = [each.id for each in awaited]
    for child, parent in parents.items():
        about = rows[parent].text("description")[:_PARENT_CHARS]
        child.context = paragraphs(f"Part of {parent.id}: {parent.title}", about)
        if parent.open:
            parent.needs.append(child.id)
    return named("Blocked by an issue that is not in the file, and run all the same", missing)


def _kind_and_target(link: object) -> tuple[str, str]:
    if not isinstance(link, dict):
        return "blocks", one_line(as_text(link), 100)
    kind = as_text(link.get("type") or link.get("dependency_type")) or "blocks"
    return kind, one_line(as_text(link.get("depends_on_id") or link.get("id")), 100)


def _ancestors(item: Item, parents: dict[Item, Item], allowance: Allowance) -> list[Item]:
    found: dict[Item, None] = {}
    while item in parents and parents[item] not in found:
        item = parents[item]
        found[item] = None
    allowance.spend(len(found))
    return list(found)
