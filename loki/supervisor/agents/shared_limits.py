"""Passes rate limits between the live sessions of a repository, so that only one of them has to run into each."""

from contextlib import suppress
from typing import Literal

from pydantic import ValidationError

from loki.contract.base import Model, now
from loki.contract.session import Cooldown
from loki.files import write_atomically
from loki.store import lock
from loki.store.home import SessionFiles

_FILE = "limits.json"


class _Limits(Model):
    version: Literal[1] = 1
    cooldowns: list[Cooldown]


class SharedLimits:
    def __init__(self, files: SessionFiles) -> None:
        self._files = files
        self._heard: set[Cooldown] = set()
        self._published: list[Cooldown] | None = None

    def exchange(self, own: list[Cooldown]) -> dict[Cooldown, str]:
        """Publish this session's limits, and return the others', each with its session's id. This blocks.

        No limit is returned twice, so one that `loki retry` has lifted stays lifted.
        """
        path = self._files.folder / _FILE
        if own != self._published:
            if own:
                write_atomically(path, _Limits(cooldowns=own).model_dump_json().encode())
            else:
                path.unlink(missing_ok=True)
            self._published = own
        self._heard.update(own)
        return self._news()

    def _news(self) -> dict[Cooldown, str]:
        found = {}
        for path in self._files.folder.parent.glob(f"*/{_FILE}"):
            other = SessionFiles(path.parent)
            with suppress(OSError, ValidationError):  # at worst this session runs into the limit itself
                if other != self._files and lock.is_held(other.lock):
                    found.update(dict.fromkeys(_Limits.model_validate_json(path.read_bytes()).cooldowns, other.id))
        fresh = {limit: owner for limit, owner in found.items() if limit not in self._heard and limit.until > now()}
        self._heard.update(fresh)
        return fresh
