"""The `loki` command's entry point, which does what must happen before the rest of Loki is imported."""

import gc
import os
import signal
import sys

from loki.operations.spawn import warm_up

_LAUNCHING_COMMANDS = ("start", "resume", "prompt", "plan", "approve", "undo", "sync", "pr", "verify")
_FLAGS_THAT_LAUNCH_NOTHING = ("--dry-run", "--help", "-h")
_STANDARD_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # imports leave no garbage, and looking for it takes a tenth of their time


def main() -> None:
    if os.name == "nt":
        print("Loki does not run on native Windows: run `wsl --install`, then use it inside WSL.", file=sys.stderr)
        sys.exit(2)
    _open_closed_streams()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        code = _run(sys.argv[1:])
    except KeyboardInterrupt:
        code = _INTERRUPTED
    # All output is flushed. Tearing down the interpreter takes a sixth of a quick command's time.
    os._exit(code)


def _open_closed_streams() -> None:
    """Point any closed standard stream at the null device, so that no later file gets its descriptor."""
    for name, mode in _STANDARD_STREAMS.items():
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _run(words: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if _launches_a_session(words):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` has it ignored
        warm_up()
    # Imported last: a supervisor loads its own code meanwhile, and Ctrl-C during the import shows no traceback.
    from loki.cli.app import run

    return run(words)


def _launches_a_session(words: list[str]) -> bool:
    if not words or words[0] not in _LAUNCHING_COMMANDS:
        return False
    return not any(flag in words for flag in _FLAGS_THAT_LAUNCH_NOTHING)


if __name__ == "__main__":
    main()
