"""The Ray actor. It starts Loki's process on a node, and carries that process's bytes.

It travels as a pickle and needs only the standard library, so it also runs where Loki is missing, and says so.
"""

import asyncio
import socket
import subprocess
import sys

CHUNK_BYTES = 90_000
"""Ray sends up to 100 KB with a call itself, and anything larger through its object store, which may be full."""


class Pipe:
    async def start(self, lease: float) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            argv = [sys.executable, "-P", "-m", "loki.node", str(lease)]
            stream = theirs.fileno()
            self._process = subprocess.Popen(argv, stdin=stream, stdout=stream, stderr=stream, cwd="/")
        self._reader, self._writer = await asyncio.open_connection(sock=ours, limit=CHUNK_BYTES)

    async def send(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    async def read(self) -> bytes:
        """Return nothing once the process has gone."""
        return await self._reader.read(CHUNK_BYTES)
