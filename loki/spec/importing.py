"""Has the reader of a text's format import it."""

from pathlib import Path

from loki.spec import documents, issues, locating, own, source, trackers
from loki.spec.arrange import arrange
from loki.spec.items import Imported
from loki.spec.json_text import Document
from loki.spec.source import Fault


def from_text(text: str, path: Path | None, forced: bool, tag: str | None) -> Imported | None:
    """None for plain prose. Raises `Doubt` for what only looks like a list, unless the import is `forced`."""
    text = source.unfenced(text)
    if document := documents.load(text, path.suffix.lower() if path else ""):
        return _from_document(document, path, forced, tag)
    if not forced and not source.BOX_LINE.search(text):
        return None
    from loki.spec import checklist  # its Markdown parser is slow to import, and prose needs none

    return arrange(checklist.read(text, path.stem if path else "", forced))


def _from_document(document: Document, path: Path | None, forced: bool, tag: str | None) -> Imported | None:
    located = locating.locate(document.value, tag, forced or bool(path and path.stem == "feature_list"))
    if not located:
        if forced:
            cause = "it has no list of `tasks`, `userStories` or `features`"
            raise Fault(cause, next_step="Leave out `--import`, and a planner reads it.")
        return None
    kind = locating.kind_of(located)
    if kind == locating.LOKI:
        imported = own.read(document, path)
    elif kind == locating.GITHUB:
        imported = arrange(issues.read(located.entries))
    else:
        imported = arrange(trackers.read(document, located, kind, forced))
    imported.notices += document.notices
    return imported
