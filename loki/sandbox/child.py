"""One child process with everything that it starts."""

import asyncio
import subprocess
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

from loki.sandbox import spawning
from loki.sandbox.spawning import SpawnSpec

MAX_LINE_BYTES = 32_000_000
STOP_GRACE = 3.0
_LEFTOVER_GRACE = 0.5
_LINGER = 2.0
_CHUNK = 65536


class Child:
    """Once the process has exited, the rest of its tree is ended, so nothing can hold its output open."""

    pid: int
    gone: asyncio.Task[int]
    """Gives the exit code once the whole tree has ended."""

    def __init__(
        self,
        spec: SpawnSpec,
        label: str,
        marker: str,
        now: Callable[[], float],
        end_tree: Callable[[Child, float], Awaitable[None]],
    ) -> None:
        self.spec = spec
        self.cwd = spec.cwd
        self.label = label
        self.marker = marker
        """The value of `owner.MARKER` that makes a process part of its tree."""
        self.heard_at = now()
        """When it last printed anything."""
        self.exited: asyncio.Future[int] = asyncio.Future()
        self._now = now
        self._end_tree = end_tree
        self._stdout = asyncio.StreamReader()
        self._stderr = _Tail(self._hear)

    async def start(self, argv: Sequence[str], merge_stderr: bool) -> None:
        loop = asyncio.get_running_loop()
        started: asyncio.Future[subprocess.Popen[bytes]] = asyncio.Future()

        def start_and_wait() -> None:
            try:
                process = spawning.start(argv, self.spec, merge_stderr)
            except Exception as error:
                loop.call_soon_threadsafe(started.set_exception, error)
                return
            loop.call_soon_threadsafe(started.set_result, process)
            code = process.wait()
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.exited.set_result, code)

        threading.Thread(target=start_and_wait, daemon=True).start()
        process = await started
        self.pid = process.pid
        await self._connect(process)
        self.gone = asyncio.create_task(self._clear_up())

    @property
    def stderr(self) -> str:
        """The end of what it has printed on stderr."""
        return self._stderr.data.decode(errors="replace")

    def send(self, text: str) -> None:
        """Write to its stdin without blocking. What a child that has gone cannot read is dropped."""
        if not self._stdin.is_closing():
            self._stdin.write(text.encode(errors="replace"))

    def close_stdin(self) -> None:
        self._stdin.close()

    async def lines(self, limit: int = MAX_LINE_BYTES) -> AsyncIterator[str]:
        """Its stdout until the end, split at newlines only. A line is cut off after `limit` bytes."""
        partial = bytearray()
        while chunk := await self._stdout.read(_CHUNK):
            self._hear()
            *line_ends, rest = chunk.split(b"\n")
            for line_end in line_ends:
                partial += line_end
                line = partial[:limit].decode(errors="replace")
                partial.clear()
                yield line
            if len(partial) < limit:
                partial += rest
            await asyncio.sleep(0)  # a child that never stops printing must not starve the others
        if partial:
            yield partial[:limit].decode(errors="replace")

    async def finish(self) -> int:
        """Close its stdin and give it a moment to leave by itself; then end it. Returns its exit code."""
        self.close_stdin()
        await asyncio.wait([self.exited], timeout=_LINGER)
        return await self.end()

    async def end(self, grace: float = STOP_GRACE) -> int:
        """End the whole tree: SIGTERM, the grace period, SIGKILL. Returns the exit code."""
        if not self.exited.done():
            await self._end_tree(self, grace)
        return await asyncio.shield(self.gone)

    async def _connect(self, process: subprocess.Popen[bytes]) -> None:
        loop = asyncio.get_running_loop()
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        stdout, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(self._stdout), process.stdout)
        self._outputs = [stdout]
        if process.stderr:
            stderr, _ = await loop.connect_read_pipe(lambda: self._stderr, process.stderr)
            self._outputs.append(stderr)

    def _hear(self) -> None:
        self.heard_at = self._now()

    async def _clear_up(self) -> int:
        code = await self.exited
        await self._end_tree(self, _LEFTOVER_GRACE)
        if not self._stdin.is_closing() or self._stdin.get_write_buffer_size():
            self._stdin.abort()
        for pipe in self._outputs:
            if not pipe.is_closing():  # unread output, or a stray process that holds the pipe open
                asyncio.get_running_loop().call_later(_LINGER, pipe.close)
        return code


class _Tail(asyncio.Protocol):
    """Keeps the last bytes that arrive on a pipe."""

    def __init__(self, on_data: Callable[[], None]) -> None:
        self.data = b""
        self._on_data = on_data

    def data_received(self, data: bytes) -> None:
        self.data = (self.data + data)[-_CHUNK:]
        self._on_data()
