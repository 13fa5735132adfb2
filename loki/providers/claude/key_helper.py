"""Runs the user's `apiKeyHelper` outside the fence, where it can reach its own credentials and caches."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from loki.providers.base import Spawn, Turn
from loki.providers.probing import ask, in_folder


@asynccontextmanager
async def relayed(helper: str, spawn_outside: Spawn, turn: Turn, folder: Path) -> AsyncIterator[str]:
    """Yields a command for the CLI to use in the helper's place. Each run of it has the helper run once.

    The two talk through named pipes in `folder`, so the CLI still decides when it needs a new key.
    """
    loop = asyncio.get_running_loop()
    argv = in_folder(turn.checkout or Path.home(), ["/bin/sh", "-c", helper])
    wanted = asyncio.Event()
    with ExitStack() as stack:
        requests = _open_pipe(folder / "key-wanted", stack)
        replies = _open_pipe(folder / "key", stack)

        def take_request() -> None:
            os.read(requests, 4096)
            wanted.set()

        async def serve() -> None:
            while await wanted.wait():
                wanted.clear()
                answer = await ask(spawn_outside, argv)
                if answer.error:
                    turn.listener.output(f"Your apiKeyHelper failed: {answer.error}")
                key = "" if answer.error else answer.stdout.strip().partition("\n")[0]
                os.write(replies, f"{key}\n".encode())

        loop.add_reader(requests, take_request)
        stack.callback(loop.remove_reader, requests)
        stack.callback(asyncio.create_task(serve()).cancel)
        yield f"cd {shlex.quote(str(folder))} && echo > key-wanted && head -n 1 key"


def _open_pipe(path: Path, stack: ExitStack) -> int:
    """Both ends stay open here, so that the other side never waits to open it."""
    os.mkfifo(path, 0o600)
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    stack.callback(os.close, descriptor)
    return descriptor
