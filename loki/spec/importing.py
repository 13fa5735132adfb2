"""Has the reader of a text's format import it."""

from pathlib import Path

from loki.spec import documents, issues, locating, own, source, trackers
from loki.spec.arrange import arrange
from loki.spec.items import Imported
from loki.spec.json_text import Document
from loki.spec.source import Doubt, Fault


def as_list(text: str, path: Path | None, forced: bool, tag: str | None) -> Imported | None:
    """None for plain prose. Raises `Doubt` for what only looks like a list, unless the import is `forced`."""
    text = source.unfenced(text)
    try:
        if document := documents.load(text, path.suffix.lower() if path else ""):
            imported = _from_document(document, path, forced, tag)
            imported.notices += document.notices
            return imported
    except Doubt as doubt:
        if forced:
            raise Fault(str(doubt), next_step="Leave out `--import`, and a planner reads it.") from None
        raise
    if not forced and not source.BOX_LINE.search(text):
        return None
    from loki.spec import checklist  # its Markdown parser is slow to import, and prose needs none

    return arrange(checklist.read(text, path.stem if path else "", forced))


def _from_document(document: Document, path: Path | None, forced: bool, tag: str | None) -> Imported:
    located = locating.locate(document.value, tag)
    kind = locating.kind_of(located)
    if kind == locating.LOKI:
        return own.read(document, path)
    if kind == locating.GITHUB:
        return arrange(issues.read(located.entries))
    return arrange(trackers.read(document, located, kind, forced))
