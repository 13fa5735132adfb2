"""Decides which file of a spec, if any, is imported as its list of tasks. The other files are its background."""

from dataclasses import dataclass

from loki.contract.errors import invalid
from loki.contract.text import some
from loki.spec import importing, parts
from loki.spec.arrange import arrange
from loki.spec.items import Imported
from loki.spec.locating import LOKI
from loki.spec.parts import Part
from loki.spec.source import Doubt, blamed_on


@dataclass
class Choice:
    part: Part
    imported: Imported


def choose(texts: list[Part], forced: bool, tag: str | None) -> Choice | None:
    """None for plain prose. Raises `Doubt` if there is a list that may not be the whole of the work."""
    if len(texts) == 1:
        return _import(texts[0], forced, tag)
    candidates = [part for part in texts if part.is_named or parts.is_named_as_a_list(part.path)]
    choices = []
    doubts = {}
    for part in candidates:
        try:
            if choice := _import(part, False, tag):
                choices.append(choice)
        except Doubt as doubt:
            doubts[part] = doubt
    lists = [choice.part for choice in choices]
    lists += [part for part in doubts if parts.is_named_as_a_list(part.path)]
    if forced:
        return _import(_the_only(lists or list(doubts)), True, tag)
    if len(lists) > 1:
        raise Doubt(f"it has several lists: {some([part.name for part in lists], 4)}")
    if not lists:
        return None
    if not choices:
        raise Doubt(f"in {lists[0].name} {doubts[lists[0]]}")
    if not _speaks_for_all(choices[0], texts):
        raise Doubt(f"the list in {lists[0].name} may not cover the other files")
    return choices[0]


def _import(part: Part, forced: bool, tag: str | None) -> Choice | None:
    if part.converted and not forced:
        return None  # its nesting and its ticks may not have come through
    with blamed_on(part.name):
        imported = arrange(part.issues) if part.issues else importing.from_text(part.text, part.path, forced, tag)
    return Choice(part, imported) if imported else None


def _the_only(lists: list[Part]) -> Part:
    if len(lists) != 1:
        found = f"several: {some([part.name for part in lists], 4)}" if lists else "none"
        raise invalid(
            f"`--import` takes one list, and the spec has {found}.", "Name one list, or leave out `--import`."
        )
    return lists[0]


def _speaks_for_all(choice: Choice, texts: list[Part]) -> bool:
    """Whether the list was made from the other files: it is Loki's own, or a tool's with all of them in its folder."""
    if choice.imported.kind == LOKI:
        return not any(part.issues for part in texts)
    path = choice.part.path
    if not path or not parts.is_named_as_a_list(path):
        return False
    return all(part.path and part.path.is_relative_to(path.parent) for part in texts)
