"""Merges one file's conflicts, if both sides only add in each of them."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from loki.repository.additions import entries, lines, prose
from loki.repository.git import Git

_MARKER_SIZE = 71  # a row of seven `=` also underlines a heading
_CONFLICT = re.compile(
    r"^<{N} [^\n]*\n(.*?)^\|{N} [^\n]*\n(.*?)^={N}\r?\n(.*?)^>{N} [^\n]*\n".replace("N", str(_MARKER_SIZE)), re.M | re.S
)
_LINE = re.compile(r"[^\n]*\n")
_LIST_FILE = re.compile(r"\.\w*ignore|requirements.*\.txt")


def merge(git: Git, path: str, base: str | None, landed: str, own: str) -> str | None:
    """Return the merged text, or None. `base` is None where both sides have created the file."""
    if base is None and not _are_one_document(path, landed, own):
        return None
    newline = "\r\n" if "\r\n" in landed else "\n"
    versions = [_ended(text, newline) for text in (landed, base or "", own)]
    if any("=" * _MARKER_SIZE in text.splitlines() for text in versions):
        return None
    merged, *rest = _CONFLICT.split(_with_markers(git, versions))
    for start in range(0, len(rest), 4):
        by_landed, original, by_own, following = rest[start : start + 4]
        settled = _settle(path, original, by_landed, by_own)
        if settled is None:
            return None
        merged += settled + following
    if not merged or (_is_valid(path, landed) and _is_valid(path, own) and not _is_valid(path, merged)):
        return None
    return merged if landed.endswith("\n") or own.endswith("\n") else merged.removesuffix(newline)


def _are_one_document(path: str, landed: str, own: str) -> bool:
    """Two new programs of one name are two designs, but two new changelogs are one."""
    if _LIST_FILE.fullmatch(PurePosixPath(path).name):
        return True
    return prose.is_prose(path) and landed.partition("\n")[0] == own.partition("\n")[0]


def _ended(text: str, newline: str) -> str:
    return text + newline if text and not text.endswith("\n") else text


def _with_markers(git: Git, versions: list[str]) -> str:
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("landed", "base", "own")]
        for file, text in zip(files, versions, strict=True):
            file.write_text(text, errors="surrogateescape")
        return git.run("merge-file", "-p", "--diff3", f"--marker-size={_MARKER_SIZE}", *map(str, files)).stdout


def _settle(path: str, base: str, landed: str, own: str) -> str | None:
    if base:
        return None if prose.is_prose(path) else entries.merge(base, landed, own)
    landed_lines = _LINE.findall(landed)
    own_lines = _LINE.findall(own)
    if prose.is_prose(path):
        return "".join(prose.join(landed_lines, own_lines))
    if _LIST_FILE.fullmatch(PurePosixPath(path).name):
        own_lines = [line for line in own_lines if line not in landed_lines]
    joined = lines.join(landed_lines, own_lines)
    return None if joined is None else "".join(joined)


def _is_valid(path: str, text: str) -> bool:
    """False if a file of a known format does not parse."""
    parsers: dict[str, Callable[[str], object]] = {".json": _parse_json, ".toml": tomllib.loads, ".py": _parse_python}
    try:
        parsers.get(PurePosixPath(path).suffix, str)(text.removeprefix("\ufeff"))
    except ValueError, SyntaxError, RecursionError:
        return False
    return True


def _parse_json(text: str) -> object:
    def refuse_repeats(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")

    return json.loads(text, object_pairs_hook=refuse_repeats)


def _parse_python(text: str) -> object:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)
