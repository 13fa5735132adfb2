"""Starts the Ray driver, and asks it for nodes, seats and connections."""

import asyncio
import json
import os
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from loki.contract.text import duration, one_line
from loki.health import extras
from loki.workspace.base import NowhereToRun

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_TO_CONNECT_SECONDS = 10
_TO_JOIN_SECONDS = 60
_LONGEST_ANSWER = 2**24
_VARIABLES = {
    "RAY_AUTH_MODE": "token",  # Ray then also refuses a cluster that has no token
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the folder and start its workers that way
}
_ON_A_MEMBER = "Run Loki on a machine of the cluster, such as its head, and check the address with `ray status`."
OR_HERE = "`--cluster off` works on this machine instead."


class Member(NamedTuple):
    """A node, as Ray knows it."""

    id: str
    name: str
    seats: int
    """Its CPUs. A task takes one."""
    free: int


class Carrier:
    def __init__(self, address: str, driver: asyncio.subprocess.Process, socket: Path, lease: float) -> None:
        self.address = address
        self.lease = lease
        self._driver = driver
        self._socket = socket

    @classmethod
    async def join(cls, address: str, lease: float, temp: Path) -> Carrier:
        """Raises `NowhereToRun`, with the fix, if the cluster cannot be used. `temp` is a private folder."""
        if not find_spec("ray"):
            cause = "A cluster needs the extra `cluster`, and so a Python that Ray has a build for, such as 3.14."
            raise NowhereToRun(cause, extras.advice("cluster"))
        await _require_an_answer(address)
        socket = temp / "ray"
        driver = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "loki.cluster.driver", address, socket, str(lease)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd=temp,
            env={**os.environ, **_VARIABLES},
            start_new_session=True,
        )
        carrier = cls(address, driver, socket, lease)
        try:
            await carrier._await_verdict()
        except BaseException:
            await carrier.leave()
            raise
        return carrier

    async def leave(self) -> None:
        assert self._driver.stdin
        self._driver.stdin.close()
        await self._driver.wait()

    async def members(self) -> list[Member]:
        """Return the live nodes that have a seat, by name. Where two have one name, their ids tell them apart."""
        async with self._asking(want="nodes") as answer:
            members = [Member(**each) for each in answer if each["seats"]]
        uses = Counter(each.name for each in members)
        named = [each if uses[each.name] == 1 else each._replace(name=f"{each.name}-{each.id[:6]}") for each in members]
        return sorted(named, key=lambda each: each.name)

    @asynccontextmanager
    async def seat(self, only: str | None, avoid: list[str]) -> AsyncIterator[str]:
        """Wait for a seat on the node `only`, or else on any but those to avoid. Give the node's id."""
        async with self._asking(want="seat", only=only, avoid=avoid) as node_id:
            yield node_id

    async def pipe(self, node_id: str) -> Streams:
        """Start Loki's process on a node. It ends when the connection does."""
        return await self._connect(want="pipe", node=node_id, lease=self.lease)

    @asynccontextmanager
    async def _asking(self, **request: object) -> AsyncIterator[Any]:
        reader, writer = await self._connect(**request)
        try:
            try:
                answer = json.loads(await reader.readline())
            except ConnectionError, ValueError:
                raise self._lost() from None
            yield answer
        finally:
            writer.close()

    async def _connect(self, **request: object) -> Streams:
        try:
            reader, writer = await asyncio.open_unix_connection(self._socket, limit=_LONGEST_ANSWER)
        except ConnectionError:
            raise self._lost() from None
        writer.write(f"{json.dumps(request)}\n".encode())
        return reader, writer

    def _lost(self) -> NowhereToRun:
        advice = f"The work is saved. Run `loki resume` once `ray status` answers; {OR_HERE}"
        return NowhereToRun(f"The cluster at {self.address} is lost.", advice)

    async def _await_verdict(self) -> None:
        assert self._driver.stdout
        try:
            output = await asyncio.wait_for(self._driver.stdout.read(), _TO_JOIN_SECONDS)
        except TimeoutError:
            cause = f"Ray could not join the cluster at {self.address} within {duration(_TO_JOIN_SECONDS)}."
            raise NowhereToRun(cause, _ON_A_MEMBER) from None
        last_line = output.decode(errors="replace").strip().rpartition("\n")[2]
        try:
            problem = json.loads(last_line)
        except ValueError:
            problem = {"kind": "", "text": last_line or "its driver has ended"}
        if problem:
            raise _refusal(self.address, problem["kind"], problem["text"])


async def _require_an_answer(address: str) -> None:
    """Ray itself would try for minutes."""
    host, _, port = address.rpartition(":")
    try:
        async with asyncio.timeout(_TO_CONNECT_SECONDS):
            _reader, writer = await asyncio.open_connection(host.strip("[]"), int(port))
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or "no answer"
        advice = f"Start its head with `ray start --head`, or correct the address; {OR_HERE}"
        raise NowhereToRun(f"The cluster at {address} cannot be reached: {why}.", advice) from None
    writer.close()


def _refusal(address: str, kind: str, text: str) -> NowhereToRun:
    if kind == "AuthenticationError":
        cause = f"Loki needs a cluster with a token, and this machine does not have that of {address}."
        advice = (
            "Put the head's token, which `ray get-auth-token` shows there, in `~/.ray/auth_token`. "
            "If the cluster has none, start it again without `RAY_AUTH_MODE=disabled`."
        )
        return NowhereToRun(cause, advice)
    cause = f"Ray could not join the cluster at {address}: {one_line(text, 400).removesuffix('.')}."
    if "version mismatch" in text.lower():
        return NowhereToRun(cause, "Install the cluster's versions of Ray and Python where Loki is installed.")
    return NowhereToRun(cause, _ON_A_MEMBER)
