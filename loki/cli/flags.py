"""The flags of `start`, `resume` and `prompt`, declared once."""

import inspect
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

from pydantic import ValidationError
from typer import Option

from loki.cli.options import Json
from loki.contract.errors import invalid
from loki.contract.requests import LocalOptions
from loki.contract.status import Provider

Command = Callable[..., int | None]


def _option(group: str, spelling: str, help: str) -> Any:
    """`spelling` is as the help shows it: `-j --jobs N`."""
    words = spelling.split()
    metavar = None if words[-1].startswith("-") else words.pop()
    return Option(*words, metavar=metavar, help=help, rich_help_panel=group)


AGENTS, PROOF, LIMITS, SPEC, DELIVERY, RUN = "Agents", "Checks", "Limits", "The spec", "Delivery", "Options"


@dataclass
class Flags:
    detach: Annotated[bool, _option(RUN, "-d --detach", "Return at once; the session goes on.")] = False
    dry_run: Annotated[bool, _option(RUN, "--dry-run", "Show what would run, and run nothing.")] = False
    new: Annotated[bool, _option(RUN, "--new", "Begin again, though a session is unfinished.")] = False
    verbose: Annotated[bool, _option(RUN, "-v --verbose", "Show each step of each agent.")] = False
    as_json: Json = False
    provider: Annotated[
        Provider | None,
        _option(AGENTS, "-p --provider NAME", "claude, codex, gemini or custom. Default: the first that is ready."),
    ] = None
    fallback: Annotated[
        list[Provider] | None, _option(AGENTS, "--fallback NAME", "Where work goes during a rate limit. Repeatable.")
    ] = None
    reviewer: Annotated[Provider | None, _option(AGENTS, "--reviewer NAME", "The provider that reviews.")] = None
    model: Annotated[str | None, _option(AGENTS, "--model NAME", "The main provider's model.")] = None
    jobs: Annotated[int | None, _option(AGENTS, "-j --jobs N", "Tasks at once. Default: 4.")] = None
    no_sandbox: Annotated[bool, _option(AGENTS, "--no-sandbox", "Let agents and checks write anywhere.")] = False
    checks: Annotated[
        list[str] | None, _option(PROOF, "--check CMD", "Must pass before any task lands. Repeatable.")
    ] = None
    setup: Annotated[str | None, _option(PROOF, "--setup CMD", "Installs dependencies in a worktree.")] = None
    no_review: Annotated[bool, _option(PROOF, "--no-review", "Do not review the result against the spec.")] = False
    attempts: Annotated[int | None, _option(LIMITS, "--attempts N", "Tries before a task fails. Default: 3.")] = None
    budget: Annotated[str | None, _option(LIMITS, "--budget USD", "Stop when the session has cost this.")] = None
    max_tokens: Annotated[int | None, _option(LIMITS, "--max-tokens N", "Stop at this many tokens.")] = None
    timeout: Annotated[str | None, _option(LIMITS, "--timeout TIME", "Stop after this: seconds, 90m or 2h.")] = None
    plan: Annotated[bool, _option(SPEC, "--plan", "Give it to the planner, whatever it looks like.")] = False
    import_: Annotated[bool, _option(SPEC, "--import", "Take it as a task list, with no planner.")] = False
    tag: Annotated[str | None, _option(SPEC, "--tag NAME", "The tag to read from a Task Master file.")] = None
    merge: Annotated[bool, _option(DELIVERY, "--merge", "Merge a completed result into the current branch.")] = False
    pr: Annotated[bool, _option(DELIVERY, "--pr", "Push it and open a pull request with gh.")] = False
    deploy: Annotated[bool, _option(DELIVERY, "--deploy", "Run the configured deploy command, then the probe.")] = False

    def options(self, replan: bool = False) -> LocalOptions:
        if self.plan and self.import_:
            raise invalid("`--plan` and `--import` contradict each other.", "Give one of them.")
        given = {name: value for name, value in vars(self).items() if name in LocalOptions.model_fields and value != []}
        given |= {
            "mode": "plan" if self.plan else "import" if self.import_ else None,
            "review": False if self.no_review else None,
            "sandbox": False if self.no_sandbox else None,
            "replan": replan,
            "budget": self.budget and self.budget.removeprefix("$"),
        }
        try:
            return LocalOptions(**given)
        except ValidationError as error:
            from loki.contract.validation import explain

            cause = re.sub(r"^`(\w+)[^`]*`", lambda found: f"`{_flag(found[1])}`", explain(error, LocalOptions))
            raise invalid(f"{cause}.", "See `loki start --help`.") from None

    def spelled(self) -> str:
        """Those that bear on a run, as they are typed. A dry run has lines of its own for the checks and the setup."""
        words = []
        for name, value in vars(self).items():
            if value and name not in ("dry_run", "as_json", "checks", "setup"):
                for each in value if isinstance(value, list) else [value]:
                    words += [_flag(name)] if each is True else [_flag(name), str(each)]
        return shlex.join(words)


def _flag(field: str) -> str:
    return "--check" if field == "checks" else "--" + field.rstrip("_").replace("_", "-")


def with_flags(*only: str, but: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Typer sees the command's first parameter as the fields of `Flags`: those named, or all `but` some."""

    def decorate(command: Command) -> Command:
        fields = inspect.signature(Flags).parameters
        shared = [each for name, each in fields.items() if name in (only or fields) and name not in but]
        _, *own = inspect.signature(command).parameters.values()

        @wraps(command)
        def gathered(**given: Any) -> int | None:
            return command(Flags(**{each.name: given.pop(each.name) for each in shared}), **given)

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared)]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {each.name: each.annotation for each in parameters}
        return gathered

    return decorate
