"""Tells JSON and YAML from Markdown, and has them parsed."""

import re

from loki.spec import json_text
from loki.spec.json_text import Document
from loki.spec.source import Fault

_JSON_GAP = r"(?:\s|//.*+|/\*(?s:.*?)\*/)*+"
_JSON_START = re.compile(rf"{_JSON_GAP}(?:\{{{_JSON_GAP}(?:[\"'}}]|\w+\s*:|\Z)|\[{_JSON_GAP}\{{)")
_COMMENTS = r"(?:[ \t]*+(?:#.*)?\n)*+"
_YAML_START = re.compile(rf"{_COMMENTS}(?:---{_COMMENTS})?(?: *+- )? *+[\"']?[\w$-]+[\"']?:\s")
_YAML_TASKS = re.compile(
    rf"^ *+[\"']?(?:tasks|userStories)[\"']?:{_COMMENTS}\s*+(?:\[\s*+[{{\]]|-\s++(?:\{{|[\"']?[a-z]\w*[\"']?:))", re.M
)
_MARKDOWN = re.compile(r"\S\s*\n---[ \t]*\n\s*\S|^```", re.M)
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", ".jsonc", *_JSON_LINES_SUFFIXES)
YAML_SUFFIXES = (".yaml", ".yml")


def load(text: str, suffix: str) -> Document | None:
    """None if the text is neither. The suffix only decides what a file of no clear shape was meant to be."""
    is_lines = suffix in _JSON_LINES_SUFFIXES
    if _JSON_START.match(text):
        try:
            return json_text.load(text, is_lines)
        except Fault:
            if suffix not in YAML_SUFFIXES:  # YAML has braces too
                raise
    looks_like_yaml = _YAML_START.match(text) and _YAML_TASKS.search(text) and not _MARKDOWN.search(text)
    if suffix in YAML_SUFFIXES or looks_like_yaml:
        from loki.spec import yaml_text  # slow to import, and most specs are not YAML

        return yaml_text.load(text)
    if suffix in JSON_SUFFIXES:
        return json_text.load(text, is_lines)
    return None
