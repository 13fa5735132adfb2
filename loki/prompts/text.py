"""The pieces that prompts are made of."""

from pathlib import Path
from string import Template

# Read at once, so that an upgrade of the package does not take them from a run that is under way.
_TEXTS = {
    path.stem: Template(path.read_text(encoding="utf-8").strip())
    for path in Path(__file__).with_name("texts").glob("*.md")
}


def template(name: str, /, **values: str) -> str:
    return _TEXTS[name].substitute(values).strip()


def join(*parts: str | None) -> str:
    """The parts that are not empty, as paragraphs."""
    return "\n\n".join(filter(None, parts))


def block(tag: str, text: str | None) -> str:
    """Text between tags that it cannot close. Blank text gives nothing."""
    inner = (text or "").strip("\n").replace(f"</{tag}>", f"<\\/{tag}>")
    return f"<{tag}>\n{inner}\n</{tag}>" if inner.strip() else ""


def bullets(items: list[str]) -> str:
    return "\n".join("- " + item.replace("\n", "\n  ") for item in items)
