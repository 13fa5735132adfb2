"""The flags of `start`, `resume` and `prompt`, declared once."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

from pydantic import ValidationError
from typer import Option

from loki.cli.options import Json, branches
from loki.contract.errors import invalid
from loki.contract.requests import LocalOptions
from loki.contract.status import Provider
from loki.contract.text import command_line
from loki.contract.validation import explain

Command = Callable[..., int | None]

_FIELD_NAME = re.compile(r"^`(\w+)[^`]*`")  # as `explain` begins
_NOT_SPELLED = ("dry_run", "as_json", "checks", "setup")  # a dry run has lines of its own for the last two


def _option(group: str, spelling: str, help: str, **more: Any) -> Any:
    """Declare an option of a group in the help, from a spelling such as `-j --jobs N`."""
    words = spelling.split()
    metavar = None if words[-1].startswith("-") else words.pop()
    return Option(*words, metavar=metavar, help=help, rich_help_panel=group, case_sensitive=False, **more)


RUN = "Options"
AGENTS = "Agents"
PROOF = "Checks"
LIMITS = "Limits"
SPEC = "The spec"
DELIVERY = "Delivery"


@dataclass
class Flags:
    """A field with the name of one in `LocalOptions` becomes that option."""

    detach: Annotated[bool, _option(RUN, "-d --detach", "Return at once; the session goes on.")] = False
    dry_run: Annotated[bool, _option(RUN, "--dry-run", "Show what would run, and run nothing.")] = False
    new: Annotated[bool, _option(RUN, "--new", "A new session, beside any that is unfinished.")] = False
    base: Annotated[
        str | None,
        _option(RUN, "--base REF", "The branch or commit to build on. Default: HEAD.", autocompletion=branches),
    ] = None
    approve: Annotated[bool, _option(RUN, "--approve", "Show the plan, and wait for your approval.")] = False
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
    jobs: Annotated[int | None, _option(AGENTS, "-j --jobs N", "Agents at once. Default: 4.")] = None
    cluster: Annotated[
        str | None, _option(AGENTS, "--cluster ADDRESS", "Work on the nodes of a Ray cluster: HOST:PORT, or off.")
    ] = None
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
    issues: Annotated[list[int] | None, _option(SPEC, "--issue N", "A GitHub issue to build. Repeatable.")] = None
    labels: Annotated[
        list[str] | None, _option(SPEC, "--label NAME", "The open issues with this label. Repeat it to narrow them.")
    ] = None
    merge: Annotated[bool, _option(DELIVERY, "--merge", "Merge a completed result into the current branch.")] = False
    pr: Annotated[bool, _option(DELIVERY, "--pr", "Push it and open a pull request with gh.")] = False
    draft: Annotated[bool, _option(DELIVERY, "--draft", "Like --pr, as a draft.")] = False
    follow: Annotated[bool, _option(DELIVERY, "--follow", "Like --pr; then work on its comments and red CI.")] = False
    deploy: Annotated[bool, _option(DELIVERY, "--deploy", "Run the configured deploy command, then the probe.")] = False

    def options(self, replan: bool = False) -> LocalOptions:
        given = {
            name: value
            for name, value in vars(self).items()
            if name in LocalOptions.model_fields and value not in ([], None)
        }
        given["replan"] = replan
        given["mode"] = self._mode()
        if self.no_review:
            given["review"] = False
        if self.no_sandbox:
            given["sandbox"] = False
        if self.budget:
            given["budget"] = self.budget.removeprefix("$")
        try:
            return LocalOptions(**given)
        except ValidationError as error:
            cause = _FIELD_NAME.sub(lambda found: f"`{_flag(found[1])}`", explain(error, LocalOptions))
            raise invalid(f"{cause}.", "See `loki start --help`.") from None

    def for_this_run(self) -> LocalOptions:
        """Return the options that a session does not keep, for a further run within the same command."""
        options = self.options()
        return LocalOptions(verbose=options.verbose, timeout=options.timeout, sandbox=options.sandbox)

    def _mode(self) -> str | None:
        if self.plan and self.import_:
            raise invalid("`--plan` and `--import` contradict each other.", "Give one of them.")
        if self.plan:
            return "plan"
        if self.import_:
            return "import"
        return None

    def spelled(self) -> str:
        """Spell the flags that bear on a run as they are typed, for a dry run to show."""
        words = []
        for name, value in vars(self).items():
            if not value or name in _NOT_SPELLED:
                continue
            if value is True:
                words.append(_flag(name))
                continue
            for each in value if isinstance(value, list) else [value]:
                words += [_flag(name), str(each)]
        return command_line(*words)


def _flag(field: str) -> str:
    if field in ("checks", "issues", "labels"):
        return "--" + field.removesuffix("s")
    return "--" + field.rstrip("_").replace("_", "-")


def with_flags(*only: str, but: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Let Typer see a command's first parameter as the fields of `Flags`: those named, or all `but` some."""
    fields = inspect.signature(Flags).parameters
    names = only or [name for name in fields if name not in but]
    shared = [field for name, field in fields.items() if name in names]

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command).parameters.values()

        @wraps(command)
        def gathered(**given: Any) -> int | None:
            flags = Flags(**{name: given.pop(name) for name in names})
            return command(flags, **given)

        parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*own, *shared)]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {each.name: each.annotation for each in parameters}
        return gathered

    return decorate
