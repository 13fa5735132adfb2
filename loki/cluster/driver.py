"""The Ray driver: a process that lets its parent use the cluster through a Unix socket.

Ray prints to stdout, takes over signals and ends its process when the head is gone, so it runs in no other.
It writes one line of JSON: null once it listens, or what is wrong. It ends when its stdin does.
A connection opens with one request, in JSON, and gets what it asks for until it closes.
"""

import asyncio
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from loki.cluster import pipe

_NODE_ID = "ray.io/node-id"
_LONGEST_POLL_SECONDS = 0.25

Reader = asyncio.StreamReader
Writer = asyncio.StreamWriter


def main(address: str, socket_path: str, lease: float) -> None:
    with open(os.dup(1), "w") as verdict:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (1, 2):
            os.dup2(nowhere, stream)
        threading.Thread(target=_end_with_the_parent, daemon=True).start()
        problem = _join(address)
        loop = asyncio.new_event_loop()
        if not problem:
            loop.run_until_complete(asyncio.start_unix_server(_serve, socket_path, limit=pipe.CHUNK_BYTES))
        print(json.dumps(problem), file=verdict)
    if not problem:
        loop.run_until_complete(_watch_the_head(lease))
    _end()


def _join(address: str) -> dict[str, str] | None:
    """Return what is wrong, if anything."""
    try:
        ray.init(address=address, log_to_driver=False, configure_logging=False)
    except Exception as error:
        return {"kind": type(error).__name__, "text": str(error)}
    ray.cloudpickle.register_pickle_by_value(pipe)
    return None


def _end_with_the_parent() -> NoReturn:
    while os.read(0, 1):
        pass
    _end()


def _end() -> NoReturn:
    """Ray frees the seats and ends the actors of a driver that has gone. Its own farewell may hang on a dead head."""
    os.killpg(0, signal.SIGKILL)
    os._exit(0)


async def _watch_the_head(lease: float) -> None:
    """Return once the head has not answered for a whole lease."""
    with suppress(Exception):
        while True:
            await asyncio.wait_for(asyncio.to_thread(ray.nodes), lease)
            await asyncio.sleep(lease / 6)


async def _serve(reader: Reader, writer: Writer) -> None:
    with suppress(Exception):  # the parent sees the connection end, whatever the reason
        request = json.loads(await reader.readline())
        match request:
            case {"want": "nodes"}:
                await _list_nodes(writer)
            case {"want": "seat", "only": only, "avoid": avoid}:
                await _hold_seat(reader, writer, only, avoid)
            case {"want": "pipe", "node": node, "lease": lease}:
                await _carry(reader, writer, node, lease)
    writer.close()


def _say(writer: Writer, answer: object) -> None:
    writer.write(f"{json.dumps(answer)}\n".encode())


async def _list_nodes(writer: Writer) -> None:
    nodes = [node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
    free = await asyncio.to_thread(ray._private.state.available_resources_per_node)
    _say(writer, [_describe(node, free.get(node["NodeID"], {})) for node in nodes])


def _describe(node: dict[str, Any], free: dict[str, float]) -> dict[str, object]:
    seats = int(node["Resources"].get("CPU", 0))
    return {"id": node["NodeID"], "name": node["NodeName"], "seats": seats, "free": int(free.get("CPU", 0))}


async def _hold_seat(reader: Reader, writer: Writer, only: str | None, avoid: list[str]) -> None:
    """Have Ray reserve one CPU, and say on which node. While it waits, an autoscaler sees the demand."""
    selector = {_NODE_ID: only or f"!in({','.join(avoid)})"} if only or avoid else {}
    group = await asyncio.to_thread(ray.util.placement_group, [{"CPU": 1}], bundle_label_selector=[selector])
    given_up = asyncio.create_task(reader.read())
    try:
        pause = 0.004
        while not given_up.done():
            table = await asyncio.to_thread(ray.util.placement_group_table, group)
            if table["state"] == "CREATED":
                _say(writer, table["bundles_to_node_id"][0])
                await given_up
            await asyncio.wait([given_up], timeout=pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
    finally:
        await asyncio.to_thread(ray.util.remove_placement_group, group)


async def _carry(reader: Reader, writer: Writer, node: str, lease: float) -> None:
    """Start Loki's process on a node, and join the connection to it."""
    there = NodeAffinitySchedulingStrategy(node, soft=False)
    actor = await asyncio.to_thread(ray.remote(pipe.Pipe).options(num_cpus=0, scheduling_strategy=there).remote)

    async def outward() -> None:
        while data := await reader.read(pipe.CHUNK_BYTES):
            await actor.send.remote(data)

    async def inward() -> None:
        while data := await actor.read.remote():
            writer.write(data)
            await writer.drain()

    try:
        await actor.start.remote(lease)
        directions = [asyncio.create_task(outward()), asyncio.create_task(inward())]
        await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        for each in directions:
            each.cancel()
    finally:
        writer.close()
        await asyncio.to_thread(ray.kill, actor)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
