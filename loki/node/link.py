"""Calls between a supervisor and a node, over one stream of bytes.

Both ends run the same code, as their greeting has shown, so a message is a pickle. Ray trusts its peers in just that
way. An end that hears nothing for the length of the lease closes the link, and a closed link never opens again.
"""

import asyncio
import itertools
import pickle
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Concatenate, NamedTuple, cast

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import duration
from loki.store.failures import as_user_error, is_shortage
from loki.waiting import cancel, undisturbed

type Method[**P, T] = Callable[Concatenate[Any, P], Awaitable[T]]

BEATS_PER_LEASE = 6
_LENGTH_BYTES = 8


class _Call(NamedTuple):
    number: int | None
    """None if it wants no reply. Such a call has ended before the next message is read."""
    method: str
    args: tuple[object, ...]
    kwargs: dict[str, object]


class _Cancel(NamedTuple):
    number: int


class _Reply(NamedTuple):
    number: int
    value: object = None
    error: tuple[ErrorCode, str, str] | None = None


class _Farewell(NamedTuple):
    reason: str


class LinkClosed(Exception):
    """The other end has gone, or is given up. The text says why."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, lease: float) -> None:
        self.closed: asyncio.Future[Exception] = asyncio.Future()
        """Its result is a `LinkClosed`, or else what has gone wrong at this end."""
        self._reader = reader
        self._writer = writer
        self._lease = lease
        self._numbers = itertools.count()
        self._awaited: dict[int, asyncio.Future[_Reply]] = {}
        self._serving: dict[int, asyncio.Task[object]] = {}

    async def serve(self, service: object) -> None:
        """Carry the other end's calls to the methods of `service`. Returns once the link has closed and all ended."""
        chores = [asyncio.create_task(self._listen(service)), asyncio.create_task(self._beat())]
        try:
            await asyncio.shield(self.closed)
        finally:
            self.close("the run has ended")
            await cancel(*chores)
            await cancel(*self._serving.values())

    async def call[**P, T](self, method: Method[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a method of the other end's service. A cancellation waits until that has cleared up."""
        number = next(self._numbers)
        replied = self._awaited[number] = asyncio.Future()
        either: list[asyncio.Future[Any]] = [replied, self.closed]
        self._send(_Call(number, method.__name__, args, kwargs))
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._send(_Cancel(number))
            await undisturbed(asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED))
            raise
        finally:
            del self._awaited[number]
        if not replied.done():
            raise self.closed.result().with_traceback(None)
        reply = replied.result()
        if reply.error:
            raise LokiError(*reply.error)
        return cast(T, reply.value)

    def tell[**P](self, method: Method[P, None], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """Call without waiting. The other end is done with it before it reads anything later."""
        self._send(_Call(None, method.__name__, args, kwargs))

    def close(self, reason: str) -> None:
        self._end(LinkClosed(reason))

    def _end(self, error: Exception) -> None:
        if not self.closed.done():
            self.closed.set_result(error)
            self._writer.close()

    def _send(self, message: object) -> None:
        if not self.closed.done():
            data = pickle.dumps(message)
            self._writer.write(len(data).to_bytes(_LENGTH_BYTES) + data)

    async def _beat(self) -> None:
        while True:
            self._send(None)
            await asyncio.sleep(self._lease / BEATS_PER_LEASE)

    async def _listen(self, service: object) -> None:
        try:
            while not self.closed.done():
                length = int.from_bytes(await self._read(_LENGTH_BYTES))
                await self._take(pickle.loads(await self._read(length)), service)
        except LinkClosed as error:
            self._end(error)
        except Exception as error:
            self._give_up(error)

    async def _read(self, length: int) -> bytes:
        """Every byte is a sign of life, so a long message may take longer than the lease."""
        data = bytearray()
        while len(data) < length:
            try:
                async with asyncio.timeout(self._lease):
                    more = await self._reader.read(length - len(data))
            except TimeoutError:
                raise LinkClosed(f"it has not answered for {duration(self._lease)}") from None
            except ConnectionError:
                more = b""
            if not more:
                raise LinkClosed("the connection has ended")
            data += more
        return bytes(data)

    async def _take(self, message: object, service: object) -> None:
        match message:
            case _Call(number, method, args, kwargs):
                work = getattr(service, method)(*args, **kwargs)
                if number is None:
                    await work
                else:
                    self._serving[number] = asyncio.create_task(work)
                    self._serving[number].add_done_callback(partial(self._reply, number))
            case _Cancel(number) if number in self._serving:
                self._serving[number].cancel()
            case _Reply(number) if number in self._awaited:
                self._awaited[number].set_result(message)
            case _Farewell(reason):
                raise LinkClosed(reason)

    def _reply(self, number: int, done: asyncio.Task[object]) -> None:
        del self._serving[number]
        if done.cancelled():
            self._send(_Reply(number))
        elif not (error := done.exception()):
            self._send(_Reply(number, done.result()))
        elif isinstance(error, Exception) and is_shortage(error):  # this machine is of no further use
            self._give_up(error)
        else:
            shown = as_user_error(error)
            self._send(_Reply(number, error=(shown.code, shown.cause, shown.next_step)))

    def _give_up(self, error: Exception) -> None:
        self._send(_Farewell(as_user_error(error).cause.removesuffix(".")))
        self._end(error)
