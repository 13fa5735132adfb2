"""Readers that come and go never keep the server's event loop to themselves."""

import asyncio
import itertools
import threading
from contextlib import ExitStack

import pytest

from loki.gateway.threads import SharedCalls
from loki.repository.repo import Repo
from loki.store.home import RepoSessions
from tests.server.test_events import emit, new_log


def test_whoever_asks_just_as_a_shared_call_ends_gets_a_new_call():
    """A reader that got the finished call would not yield, and would ask again for good."""
    numbers = itertools.count(1)
    threads = []
    may_end = threading.Event()

    def call():
        threads.append(threading.current_thread())
        may_end.wait()
        return next(numbers)

    async def ask_twice():
        shared = SharedCalls()
        first = asyncio.create_task(shared.run("key", call))
        while not threads:
            await asyncio.sleep(0)
        may_end.set()
        threads[0].join()
        await asyncio.sleep(0)  # the loop learns that the call has ended, and has not yet run its callbacks
        second = await shared.run("key", call)
        return [await first, second]

    assert asyncio.run(ask_twice()) == [1, 2]


@pytest.mark.slow
def test_the_server_answers_and_stops_after_readers_have_kept_reconnecting(server, project):
    _, log = new_log(RepoSessions.of(Repo.find(project.root).git_dir))
    for _ in range(100):
        emit(log)
        with ExitStack() as readers:
            connections = [readers.enter_context(server.raw("GET /api/events?tail=5")) for _ in range(20)]
            for connection in connections:
                assert any(line.startswith(b"data: ") for line in connection.makefile("rb"))
    assert len(server.events()) == 100
    server.process.terminate()
    assert server.process.wait(10) == 130
