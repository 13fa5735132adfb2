"""The `loki` command. Whatever must happen before the heavy imports happens here."""

import gc
import os
import signal
import sys

_LAUNCHERS = ("start", "resume", "prompt")


def main() -> None:
    if os.name == "nt":
        print("Loki does not run on native Windows: run `wsl --install`, then use it inside WSL.", file=sys.stderr)
        sys.exit(2)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed: no later file may get its descriptor
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    arguments = sys.argv[1:]
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if arguments and arguments[0] in _LAUNCHERS and {"--dry-run", "--help", "-h"}.isdisjoint(arguments):
            from loki.operations.spawn import warm_up

            signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` has it ignored
            warm_up()
        gc.disable()  # nothing that is imported now ever becomes garbage
        from loki.cli.app import run

        gc.freeze()
        gc.set_threshold(100_000)  # or reading a large session would set off one collection after another
        gc.enable()
        code = run(arguments)
    except KeyboardInterrupt:
        code = 130
    os._exit(code)  # all is flushed; tearing down the interpreter would only keep the user waiting


if __name__ == "__main__":
    main()
