"""Finds a project's setup and checks where nobody has named them: by rule, and failing that through the planner."""

from dataclasses import dataclass

from loki.core import roles
from loki.core.answers import ProjectCommands
from loki.core.commands.checks import CommandsDetected, CommandsReplaced
from loki.core.life import Cause
from loki.prompts import parts
from loki.prompts.text import block, join
from loki.results import tools
from loki.store.ledger import Ledger
from loki.supervisor.agents.structured import Consultant
from loki.supervisor.halt import Halt, failure
from loki.workspace.base import Workspace


@dataclass
class Discovery:
    ledger: Ledger
    consultant: Consultant

    async def by_rule(self, workspace: Workspace) -> None:
        state = self.ledger.state
        await workspace.check_out(state.tip)
        found = await workspace.detect(state.session.started_in)
        lints = _overlooked(found.lints, [check.command for check in state.checks.shared])
        self.ledger.apply(CommandsDetected(found.setup, found.tests, lints, found.has_tests))

    @property
    def leaves_tests_unrun(self) -> bool:
        """Whether the project has tests, no check for them is known, and the user has not said `checks = []`."""
        checks = self.ledger.state.checks
        only_lints = bool(checks.named) and all(check.origin == "lint" for check in checks.shared)
        return checks.project_has_tests and (checks.named is None or only_lints)

    @property
    def may_replace_the_checks(self) -> bool:
        checks = self.ledger.state.checks
        return bool(checks.named) and all(check.is_guessed for check in checks.shared)

    async def by_planner(self, trouble: str | None) -> None:
        """`trouble` says why the commands that were found by rule will not do."""
        try:
            answer = await self.consultant.ask(
                roles.COMMAND_FINDER,
                lambda memory: join(parts.checks(memory), block("what_went_wrong", trouble)),
                _objection,
            )
        except Halt as halt:
            if halt.ending.cause is not Cause.FAILED:
                raise
            raise _no_checks(trouble) from halt
        if not answer.checks:
            raise _no_checks(trouble, f"The planner says: {answer.obstacle}")
        found = [check.command for check in self.ledger.state.checks.shared if check.origin == "lint"]
        lints = _overlooked(found, answer.checks)
        self.ledger.apply(CommandsReplaced(answer.setup or None, tuple(answer.checks), lints))


def _overlooked(lints: list[str], checks: list[str]) -> tuple[str, ...]:
    """The linters that none of these checks runs."""
    named = {tools.called_by(check) for check in checks} - {None}
    return tuple(lint for lint in lints if lint not in checks and tools.called_by(lint) not in named)


def _no_checks(trouble: str | None, obstacle: str | None = None) -> Halt:
    return failure(
        join(trouble or "The project has tests, but no command that runs them was found.", obstacle),
        "Commit a fix or install what is missing and run `loki resume`, or use `loki resume --check CMD` or "
        "`--setup CMD`. To run unchecked, put `checks = []` in loki.toml.",
    )


def _objection(answer: ProjectCommands) -> str | None:
    if not answer.checks and not answer.obstacle:
        return "it names no check, and no obstacle"
    return None
