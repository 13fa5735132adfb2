"""The supervisor's process: it splits off its guard, reads its order, answers whether it has begun, and runs.

All of its code is loaded before the order is read, so an upgrade of the package does not reach a run under way.
"""

import gc
import os
import sys

from loki.sandbox.guard import fork_guarded


def main() -> None:
    marker, temp = fork_guarded()
    guard = os.getppid()

    gc.disable()  # imports leave no garbage, and looking for it delays the first agent by a seventh
    # Imported after the fork, which keeps the guard small.
    import asyncio
    from pathlib import Path

    from loki.core.launch import Launch
    from loki.sandbox.tree import ProcessTree
    from loki.store import channel
    from loki.supervisor.errand import try_commit
    from loki.supervisor.startup.bootstrap import Process
    from loki.supervisor.supervisor import supervise
    from loki.supervisor.visits.errand import host_visit

    gc.freeze()
    gc.enable()
    order = sys.stdin.buffer.readline()
    if not order:
        return
    replies = os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)

    def answer(reply: object, is_last: bool = True) -> bool:
        """False if whoever gave the order has gone."""
        try:
            with open(replies, "wb", closefd=is_last) as pipe:
                pipe.write(channel.encode_reply(reply))
        except BrokenPipeError:
            return False
        return True

    async def run() -> None:
        process = Process(marker, ProcessTree(f"{marker}:work", guard), Path(temp))
        launch = Launch.model_validate_json(order)
        if launch.visit or launch.copy_of:
            await host_visit(launch, process, lambda reply: answer(reply, is_last=False))
        elif launch.trial:
            await try_commit(launch, process, answer, replies)
        else:
            await supervise(launch, process, answer)
        os._exit(0)  # all is saved, and a thread that waits for a stuck child must not keep the process alive

    asyncio.run(run())


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        from loki.store.failures import as_user_error

        as_user_error(error)  # logs it, since by now nobody may be there to be told
        raise
