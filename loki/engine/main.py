"""The supervisor's process: reads its order, answers whether the session has begun, and runs it."""

import gc
import os
import sys

from loki.sandbox.guard import fork_guarded


def main() -> None:
    run, temp = fork_guarded()
    guard = os.getppid()

    gc.disable()  # nothing that is imported now ever becomes garbage
    sys.modules["ssl"] = None  # type: ignore[assignment]  # asyncio would load it, and nothing here speaks TLS

    import asyncio
    from pathlib import Path

    from loki.engine.launch import Launch
    from loki.engine.session.supervisor import supervise
    from loki.sandbox.tree import ProcessTree
    from loki.store import channel, state

    for model in (Launch, state.State):
        model.model_rebuild()
    gc.freeze()
    gc.enable()
    if not (order := sys.stdin.buffer.readline()):
        os._exit(0)
    replies = os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)

    def answer(reply: object) -> bool:
        """False if whoever gave the order has gone."""
        try:
            with open(replies, "wb") as pipe:
                pipe.write(channel.encode(reply))
        except BrokenPipeError:
            return False
        return True

    async def run_it() -> None:
        await supervise(Launch.model_validate_json(order), ProcessTree(f"{run}:work", guard), run, Path(temp), answer)
        os._exit(0)  # all is saved; tearing down the interpreter would only keep the user waiting

    asyncio.run(run_it())


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        from loki.store.failures import as_user_error

        as_user_error(error)  # logs it, since by now nobody may be there to be told
        raise
