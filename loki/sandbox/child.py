"""One child process with everything that it starts."""

import asyncio
import re
import subprocess
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loki.sandbox import fence

MAX_LINE_BYTES = 32_000_000
STOP_GRACE = 3.0
_LINGER = 2.0
_CHUNK = 65536


@dataclass(frozen=True)
class SpawnSpec:
    """Where a child runs, and what it may write. `writable` is None without a fence."""

    cwd: Path
    env: Mapping[str, str]
    writable: Sequence[Path] | None = None


def missing_program(command: str) -> str | None:
    """The program that a shell command starts, if it is plain to see that there is none of that name."""
    word = command.split()[0]
    if not re.fullmatch(r"[\w.+-]+|/[\w./+-]+", word):
        return None
    return word if subprocess.run(["/bin/sh", "-c", 'command -v "$0"', word], capture_output=True).returncode else None


class Child:
    """Once the process has exited, the rest of its tree is ended, so nothing can hold its output open."""

    def __init__(
        self, label: str, marker: str, now: Callable[[], float], ending: Callable[[float], Iterator[float]]
    ) -> None:
        self.label = label
        self.marker = marker
        """The value of `owner.MARKER` that makes a process part of its tree."""
        self.heard_at = now()
        """When it last printed anything."""
        self.exited: asyncio.Future[int] = asyncio.Future()
        self._now, self._ending = now, ending
        self._stdout = asyncio.StreamReader()
        self._stderr = _Tail(self._hear)

    async def start(self, argv: Sequence[str], place: SpawnSpec, merge_stderr: bool) -> None:
        loop = asyncio.get_running_loop()
        spawned: asyncio.Future[subprocess.Popen[bytes]] = asyncio.Future()

        def live() -> None:
            # A thread of its own, since Landlock fences the thread that asks for it, and its children.
            try:
                process = subprocess.Popen(
                    argv if place.writable is None else fence.enter(argv, place.writable),
                    cwd=place.cwd,
                    env=place.env,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                    start_new_session=True,
                )
            except Exception as error:
                loop.call_soon_threadsafe(spawned.set_exception, error)
                return
            loop.call_soon_threadsafe(spawned.set_result, process)
            code = process.wait()
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.exited.set_result, code)

        threading.Thread(target=live, daemon=True).start()
        process = await spawned
        self.pid, self.cwd = process.pid, place.cwd
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        readers: list[tuple[Callable[[], asyncio.Protocol], object]] = [
            (lambda: asyncio.StreamReaderProtocol(self._stdout), process.stdout),
            (lambda: self._stderr, process.stderr),
        ]
        self._pipes = [(await loop.connect_read_pipe(reader, pipe))[0] for reader, pipe in readers if pipe]
        self.gone = asyncio.create_task(self._clear_up())

    @property
    def stderr(self) -> str:
        """The end of what it has printed on stderr."""
        return self._stderr.data.decode(errors="replace")

    def send(self, text: str) -> None:
        """Never blocks. What a child that has gone cannot read is dropped."""
        if not self._stdin.is_closing():
            self._stdin.write(text.encode(errors="replace"))

    def close_stdin(self) -> None:
        self._stdin.close()

    async def lines(self, limit: int = MAX_LINE_BYTES) -> AsyncIterator[str]:
        """Its stdout until the end, split at newlines only. A line is cut off after `limit` bytes."""
        partial = bytearray()
        while chunk := await self._stdout.read(_CHUNK):
            self._hear()
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line = (partial + end if partial else end)[:limit].decode(errors="replace")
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
            await self._sweep(grace)
        return await asyncio.shield(self.gone)

    def _hear(self) -> None:
        self.heard_at = self._now()

    async def _sweep(self, grace: float) -> None:
        for pause in self._ending(grace):
            await asyncio.sleep(pause)

    async def _clear_up(self) -> int:
        code = await self.exited
        await self._sweep(0.5)
        if not self._stdin.is_closing() or self._stdin.get_write_buffer_size():
            self._stdin.abort()
        for pipe in self._pipes:
            if not pipe.is_closing():  # unread output, or a stray process that holds the pipe open
                asyncio.get_running_loop().call_later(_LINGER, pipe.close)
        return code


class _Tail(asyncio.Protocol):
    def __init__(self, on_data: Callable[[], None]) -> None:
        self.data, self._on_data = b"", on_data

    def data_received(self, data: bytes) -> None:
        self.data = (self.data + data)[-_CHUNK:]
        self._on_data()
