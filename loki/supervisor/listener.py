"""The supervisor's end of the socket: a line in, a line out. Nothing that arrives here can end the session."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from loki.contract.errors import invalid
from loki.store import channel
from loki.store.failures import as_user_error
from loki.store.home import private

_LONGEST_REQUEST = 4_000_000


class SocketListener:
    def __init__(self, path: Path, carry_out: Callable[[channel.Request], Awaitable[object]]) -> None:
        self._path = path
        self._carry_out = carry_out
        self._connections: set[asyncio.StreamWriter] = set()

    async def open(self) -> None:
        private(self._path.parent)
        self._path.unlink(missing_ok=True)
        with channel.address(self._path) as name:
            self._server = await asyncio.start_unix_server(self._serve, name, limit=_LONGEST_REQUEST, backlog=1024)

    def close(self) -> None:
        self._server.close()
        self._path.unlink(missing_ok=True)

    def hang_up(self) -> None:
        """Those who wait for the end hold a silent connection, and wake now."""
        for connection in list(self._connections):
            connection.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError):
                writer.write(channel.encode_reply(await self._answer(reader)))
                await writer.drain()
        finally:
            self._connections.discard(writer)
            writer.close()

    async def _answer(self, reader: asyncio.StreamReader) -> object:
        try:
            line = await reader.readuntil(b"\n")
        except asyncio.LimitOverrunError:
            return invalid(f"The request is longer than {_LONGEST_REQUEST:,} bytes.", "Send less.")
        try:
            return await self._carry_out(channel.decode_request(line))
        except Exception as error:
            return as_user_error(error)
