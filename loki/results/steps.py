"""Rewrites a command so that it goes on past a red test or finding, and shows what that would have hidden.

The rewritten command is run for its results alone. Whether a check passes is only ever taken from the command as it
was written. As a program, this module is the shell that npm, pnpm and Yarn 1 run package scripts with.
"""

import os
import re
import sys
from collections.abc import Callable

from loki.results import tools

STEP_ENDED = re.compile(r"loki: step ended with (\d+)$|g?make(?:\[\d+\])?: \[.*\] \D+(\d+)")
"""The line after each step of a rewritten command, or the one with which `make -i` passes over a failure."""
PACKAGE_SCRIPT = re.compile(
    r"(?<![\w./-])(npm|pnpm|yarn|bun|node(?= +--run )|vp(?= +run )) +(?:(?:-\S+|run|run-script) +)*([\w:.-]+)"
)
MAKE = re.compile(r"(?<![\w./-])(?:g?make|\$[({]MAKE[)}])(?=\s|$)")

_GO_ON_FLAGS = {
    r"cargo(?: \+\S+)? test": "--no-fail-fast",
    r"mvnw?": "-Dmaven.test.failure.ignore",
    r"gradlew?": "--continue",
}
_TOKEN = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|&&|\|\||[<>]&|&>|.""", re.S)
_NOT_A_CHAIN = {"||", ";", "\n", "&", "(", "`", "#", "'", '"'}


def split(command: str) -> list[str]:
    """The steps of a plain `a && b` chain. A command with any other control flow is one step."""
    steps = [""]
    for token in _TOKEN.findall(command.strip()):
        if token in _NOT_A_CHAIN:
            return [command.strip()]
        if token == "&&":
            steps.append("")
        else:
            steps[-1] += token
    return [step.strip() for step in steps]


def keep_going(command: str, make_may_ignore: Callable[[str], bool] = lambda step: False) -> str:
    """Only a step that runs a known tool is passed over. After a failed `cd` or build, nothing may run."""
    rewritten = []
    for step in split(command):
        whole = to_the_end(step)
        if MAKE.search(step) and make_may_ignore(step):
            whole = MAKE.sub(r"\g<0> -i", whole, count=1)
        elif not tools.called_by(step):
            rewritten.append(whole)
            continue
        rewritten.append(f"{{ {whole}\nprintf '\\nloki: step ended with %s\\n' $?; }}")
    return " && ".join(rewritten)


def to_the_end(step: str) -> str:
    """Drop the flags that stop a runner at its first failure, and add those that others need to go on."""

    def without_fail_fast(call: re.Match[str]) -> str:
        flags = r" (?:-x|--exitfirst|--maxfail[= ]\d+|--bail(?:[= ]\d+)?|--?failfast)(?=\s|$)"
        return re.sub(r" -([qvsl]*)x([qvsl]*)(?=\s|$)", r" -\1\2", re.sub(flags, "", call[0]))

    step = re.sub(r"\b(?:pytest|unittest|jest|vitest|go test)\b[^;&|\n]*", without_fail_fast, step)
    for call, flag in _GO_ON_FLAGS.items():
        if flag not in step:
            step = re.sub(rf"(?<![\w.-])(?:{call})(?= |$)", rf"\g<0> {flag}", step)
    return step


if __name__ == "__main__":
    script = keep_going(sys.argv[-1])  # it is called as `SHELL -c SCRIPT`
    if not PACKAGE_SCRIPT.search(script):  # a test that runs a package script must see its real exit code
        os.environ.pop("npm_config_script_shell", None)
        os.environ.pop("pnpm_config_script_shell", None)
    os.execv("/bin/sh", ["sh", "-c", script])
