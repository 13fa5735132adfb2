"""Sends and takes git objects over a link."""

import asyncio
from collections.abc import Iterable

from loki.node.link import Link
from loki.node.messages import Supervising
from loki.repository.git import Git
from loki.repository.packs import Exchange, Parcel
from loki.waiting import offload


class Courier:
    """Each end has one, and passes the other's `take_objects` on to it."""

    def __init__(self, link: Link, git: Git, base: str) -> None:
        self._link = link
        self._exchange = Exchange(git, base)
        self._packing = asyncio.Lock()

    async def send(self, names: Iterable[str]) -> None:
        """The other end has these commits or trees by the time that it reads any later message."""
        names = self._exchange.lacking(names)
        if not names:
            return
        async with self._packing:
            if names := self._exchange.lacking(names):
                parcel = await offload(self._exchange.pack, names)
                self._link.tell(Supervising.take_objects, parcel)
                self._exchange.has_travelled(parcel)

    async def take(self, parcel: Parcel) -> None:
        await offload(self._exchange.unpack, parcel)
        self._exchange.has_travelled(parcel)
