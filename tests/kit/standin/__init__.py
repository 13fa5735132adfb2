"""A stand-in model server on loopback, for running the real agent CLIs with no account.

    def script(request):
        if request.replies == 0:
            return write("hello.txt", "hello")
        return say("Done.")

    with StandIn(script) as model:
        env = model.environment("claude", home)
        ...  # run the CLI, or Loki, with `env` and nothing else
        assert "hello.txt" in model.requests[-1].text

`environment` is complete: HOME, a PATH with the pinned CLI and the system's tools, the server's address,
a dummy login and telemetry off. It writes any file that the CLI needs into `home`.

A script gets a `Request` and returns a reply:

    say(text)             a message, which ends the agent's turn
    shell(command)        a tool call, whose output is in `latest` of the next request
    write(path, content)  the same; the path may be relative to the agent's folder
    read(path)            the same
    call(tool, **args)    the same, for a tool by the CLI's own name
    cut_off(text)         a message that ends at the model's output limit
    answer(value)         structured output, which ends the turn
    fail(fault, seconds)  an API error: see `Fault`

`steps(a, b, c)` is a script that gives these replies in order within each conversation.

Each request has its own thread, so a script may block to hold its reply, and `model.script` may be replaced
at any time. What a script raises is raised again when the `with` block ends. Each reply but a `fail` reports
INPUT_TOKENS, CACHED_TOKENS and OUTPUT_TOKENS.

A dialect is a module in `server.DIALECTS` with `PATH`, `environment`, `parse` and `render`.
"""

from tests.kit.standin.script import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Fault,
    Request,
    answer,
    call,
    cut_off,
    fail,
    in_order,
    read,
    say,
    shell,
    steps,
    write,
)
from tests.kit.standin.server import StandIn

__all__ = [
    "CACHED_TOKENS",
    "INPUT_TOKENS",
    "OUTPUT_TOKENS",
    "Fault",
    "Request",
    "StandIn",
    "answer",
    "call",
    "cut_off",
    "fail",
    "in_order",
    "read",
    "say",
    "shell",
    "steps",
    "write",
]
