"""The supervisor's end of the link to one node."""

import asyncio
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from loki.cluster.carrier import Carrier, Member
from loki.contract.errors import LokiError
from loki.contract.text import duration, one_line
from loki.node import greeting
from loki.node.courier import Courier
from loki.node.link import Link, LinkClosed, Method
from loki.node.loan import belongs_to
from loki.node.service import Service
from loki.providers.base import Listener
from loki.repository.branch import Branch, Work
from loki.repository.packs import Parcel
from loki.waiting import cancel, offload
from loki.workspace.base import NodeLost

_UPLOAD_BYTES = 2**21
_TO_START_SECONDS = 60
_SAME_LOKI = "Install the same Loki there as here, into the Python that runs Ray."


class Unfit(Exception):
    """A node cannot be used."""

    def __init__(self, problem: str, fix: str | None = None, version: str | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.fix = fix
        self.version = version


class Node:
    """It is also the node's `Supervising`."""

    def __init__(self, member: Member, link: Link) -> None:
        self.member = member
        self.name = member.name
        self.link = link
        self.numbers = itertools.count(1)
        """For loans, turns and uploads."""
        self.refs: dict[int, str | None] = {}
        """The work ref of each loan. The node can move no other."""
        self.listeners: dict[int, Listener] = {}
        self.given = Path()
        """Where it keeps the session's files."""
        self.given_as: dict[tuple[str, ...], object] = {}
        """By their names, the state of the files that were sent there."""
        self.giving = asyncio.Lock()
        self.withheld = ""
        self._serving = asyncio.create_task(link.serve(self))

    @classmethod
    async def greet(cls, carrier: Carrier, member: Member) -> Node:
        """Start Loki on a node. Raises `Unfit` unless it is the very same Loki."""
        reader, writer = await carrier.pipe(member.id)
        try:
            version = await _read_greeting(reader)
            if version != greeting.version():
                raise Unfit(f"It has Loki {version}, and this machine has {greeting.version()}.", _SAME_LOKI, version)
        except BaseException:
            writer.close()
            raise
        return cls(member, Link(reader, writer, carrier.lease))

    def share(self, branch: Branch, base: str) -> None:
        """The node has the history up to `base`. From here on, objects travel as they are needed."""
        self._branch = branch
        self._courier = Courier(self.link, branch.repo.git, base)

    async def call[**P, T](self, method: Method[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await self.link.call(method, *args, **kwargs)
        except LinkClosed as closed:
            raise self.loss(closed) from None
        except LokiError as error:
            if self.link.closed.done():
                raise
            raise LokiError(error.code, f"On node {self.name}: {error.cause}", error.next_step) from None

    def loss(self, reason: Exception) -> NodeLost:
        return NodeLost(f"Node {self.name} was lost: {reason}.")

    async def provide(self, commits: Iterable[str]) -> None:
        await self._courier.send(commits)

    async def upload(self, stream: IO[bytes]) -> str:
        """Copy a stream to a file on the node, and return the name by which its service knows that."""
        name = str(next(self.numbers))
        while data := await offload(stream.read, _UPLOAD_BYTES):
            await self.call(Service.receive, name, data)
        return name

    async def hang_up(self) -> None:
        """The node then clears up by itself."""
        self.link.close("the run has ended")
        await cancel(self._serving)

    async def take_objects(self, parcel: Parcel) -> None:
        await self._courier.take(parcel)

    async def keep(self, loan: int, ref: str, work: Work | None) -> None:
        if not belongs_to(ref, self.refs.get(loan)):
            return
        if work:
            await offload(self._branch.keep, ref, work)
        else:
            await offload(self._branch.forget, ref)

    async def hear(self, loan: int, method: str, args: tuple[object, ...]) -> None:
        if listener := self.listeners.get(loan):
            getattr(listener, method)(*args)


async def _read_greeting(reader: asyncio.StreamReader) -> str:
    """Return the node's version. What it prints before that says why it does not start, if it does not."""
    last_words = ""
    try:
        async with asyncio.timeout(_TO_START_SECONDS):
            while line := (await reader.readline()).decode(errors="replace"):
                if line.startswith(greeting.OPENING):
                    return line.removeprefix(greeting.OPENING).strip()
                last_words = line.strip() or last_words
    except TimeoutError:
        raise Unfit(f"It has not answered within {duration(_TO_START_SECONDS)}.", "See `ray status`.") from None
    except ConnectionError:
        pass
    if not last_words:
        raise Unfit("Ray could not start a worker there.", "See `ray status`.")
    raise Unfit(f"Loki does not start there: {one_line(last_words, 300).removesuffix('.')}.", _SAME_LOKI)
