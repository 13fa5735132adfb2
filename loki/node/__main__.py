"""A node's process. Its stdin and stdout are one socket to the supervisor, and it ends when the link does."""

import os
import socket
import sys

from loki.sandbox.guard import fork_guarded

# Ray sets these for its own workers. An agent's tests might otherwise run on one thread, or join the cluster.
_OF_RAY = ("RAY_", "OMP_NUM_THREADS", "PYTHONBREAKPOINT", "SPT_NOENV")
_GIT_THREADS = 8


def main(lease: float) -> None:
    if os.fork():  # Ray kills the children of a worker that ends, and the guard must outlast that
        return
    os.setsid()
    for name in list(os.environ):
        if name.startswith(_OF_RAY) and not name.startswith("RAY_AUTH_TOKEN"):  # those are masked and withheld
            del os.environ[name]
    marker, temp = fork_guarded()
    guard = os.getppid()

    # Imported after the fork, which keeps the guard small.
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    from pathlib import Path

    from loki.node import greeting
    from loki.node.link import Link
    from loki.node.service import Service
    from loki.sandbox.tree import ProcessTree

    print(f"\n{greeting.OPENING}{greeting.version()}", flush=True)
    to_supervisor = socket.socket(fileno=os.dup(0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)

    async def run() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_GIT_THREADS))
        link = Link(*await asyncio.open_connection(sock=to_supervisor), lease)
        service = Service(link, ProcessTree(f"{marker}:work", guard), Path(temp))
        try:
            await link.serve(service)
            await service.leave()
        finally:
            os._exit(0)  # a thread that waits for a stuck child must not keep the process alive

    asyncio.run(run())


if __name__ == "__main__":
    main(float(sys.argv[1]))
