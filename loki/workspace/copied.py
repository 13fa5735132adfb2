"""Finds the secrets in the files that `copy` brings from the user's checkout."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from loki.contract.settings import Settings
from loki.store import secret_values
from loki.workspace import artifacts, included
from loki.workspace.untracked import sources_of

# Settings and keys are small and few. Beyond these limits lie data sets and dependencies.
_LARGEST_BYTES = 256_000
_MOST_FILES_IN_A_FOLDER = 200
_AGENT_SETTINGS = (".claude/settings.local.json", ".mcp.json", ".gemini/.env")  # worktrees get these unasked


def secrets_of(checkout: Path, settings: Settings) -> dict[str, str]:
    """Return the secrets in all the files that a session with these settings copies."""
    return secrets_in(checkout, [*settings.copy_files, *included.patterns(checkout), *_AGENT_SETTINGS])


def secrets_in(checkout: Path, patterns: list[str]) -> dict[str, str]:
    """Return each secret value with a name for it."""
    found: dict[str, str] = {}
    for source in sources_of(checkout, patterns):
        for file in islice(_files_in(source), _MOST_FILES_IN_A_FOLDER):
            if os.access(file, os.R_OK) and file.stat().st_size <= _LARGEST_BYTES:
                text = file.read_text("utf-8-sig", errors="replace")
                if "\0" not in text:
                    found = secret_values.in_file(file.name, text) | found
    return found


def _files_in(source: Path) -> Iterator[Path]:
    if source.is_file():
        yield source
    elif source.is_dir() and not artifacts.named(source.name, artifacts.INSTALLED) and not artifacts.is_tagged(source):
        for entry in sorted(source.iterdir()):
            if entry.is_file() or not entry.is_symlink():
                yield from _files_in(entry)
