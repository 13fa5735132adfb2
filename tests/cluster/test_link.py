"""The link between a supervisor and a node, over a pair of sockets."""

import asyncio
import errno
import random
import socket
from contextlib import asynccontextmanager

import pytest

from loki import LokiError
from loki.contract.errors import conflict
from loki.node.link import Link, LinkClosed
from loki.waiting import cancel


class Service:
    def __init__(self):
        self.seen = []
        self.began = asyncio.Event()

    async def note(self, value, delay=0):
        await asyncio.sleep(delay)
        self.seen.append(value)

    async def count(self):
        return len(self.seen)

    async def fail(self, kind):
        raise {"refusal": conflict("No.", "Try later."), "disk": OSError(errno.ENOSPC, "No space left on device")}[kind]

    async def work(self):
        self.began.set()
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.01)
            self.seen.append("cleared up")


@asynccontextmanager
async def linked(lease=60, is_alive=True):
    near, far = [Link(*await asyncio.open_connection(sock=end), lease) for end in socket.socketpair()]
    service = Service()
    serving = [asyncio.create_task(link.serve(service)) for link in ([near, far] if is_alive else [near])]
    try:
        yield near, service, serving[-1]
    finally:
        far.close("done")
        await cancel(*serving)


def run(scenario, **how):
    async def main():
        async with linked(**how) as parts:
            await scenario(*parts)

    asyncio.run(main())


@pytest.mark.parametrize("seed", range(5))
def test_what_is_told_is_done_in_order_and_before_any_later_call(seed):
    chance = random.Random(seed)

    async def scenario(link, service, _):
        told = []
        for _ in range(60):
            if chance.random() < 0.2:
                assert await link.call(Service.count) == len(told)
            else:
                told.append(chance.randbytes(chance.choice([0, 10, 300_000])))
                link.tell(Service.note, told[-1], delay=chance.choice([0, 0.001]))
        await link.call(Service.count)
        assert service.seen == told

    run(scenario)


def test_a_cancelled_call_returns_once_the_other_end_has_cleared_up():
    async def scenario(link, service, _):
        calling = asyncio.create_task(link.call(Service.work))
        await service.began.wait()
        await cancel(calling)
        assert service.seen == ["cleared up"]
        assert await link.call(Service.count) == 1

    run(scenario)


def test_work_ends_with_the_link():
    async def scenario(link, service, serving):
        calling = asyncio.create_task(link.call(Service.work))
        await service.began.wait()
        link.close("given up")
        await serving
        assert service.seen == ["cleared up"]
        with pytest.raises(LinkClosed, match="given up"):
            await calling

    run(scenario)


def test_a_refusal_is_the_calls_and_a_full_disk_is_the_machines(empty):
    async def scenario(link, *_):
        with pytest.raises(LokiError, match=r"No\. Try later\."):
            await link.call(Service.fail, "refusal")
        with pytest.raises(LinkClosed, match="No space left"):
            await link.call(Service.fail, "disk")

    run(scenario)


def test_an_end_that_stays_silent_is_given_up():
    async def scenario(link, *_):
        with pytest.raises(LinkClosed, match="has not answered"):
            await link.call(Service.count)

    run(scenario, lease=0.05, is_alive=False)
