"""`--pr`: pushes the branch, and opens a pull request through `gh` with the report as its body."""

import re
import shlex
from pathlib import Path

from loki.contract.base import now
from loki.contract.errors import conflict
from loki.contract.status import SessionStatus
from loki.contract.text import clip, one_line, some
from loki.core import issues, report
from loki.core.state import State
from loki.core.task import Landed
from loki.health.delivery import push_target
from loki.repository import git
from loki.repository.branch import Branch
from loki.repository.message import inert, inert_body
from loki.sandbox.spawning import SpawnSpec
from loki.views.markdown import report_markdown
from loki.waiting import offload
from loki.workspace.base import CommandResult
from loki.workspace.shell import Shell

_LONGEST_BODY = 60_000  # GitHub takes 65,536 characters
_AGAIN = "Put that right and run `loki resume`."


async def open_pull_request(state: State, branch: Branch, shell: Shell) -> str:
    """Returns its address. A follow-up updates the one that is open."""
    remote, base = await offload(push_target, branch.repo)
    spec = SpawnSpec(branch.repo.root, {**git.environment(), "GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1"})
    body = _body(state)

    async def call(*argv: str, stdin: str = "") -> CommandResult:
        return await shell.run(shlex.join(argv), spec, stdin)

    # The user's hooks run here: a pre-push hook may be what uploads large files.
    pushed = await call("git", "push", "-q", "--", remote, f"{state.tip}:refs/heads/{branch.name}")
    if not pushed.passed:
        raise conflict(f"{branch.name} could not be pushed: {one_line(pushed.output, 500)}", _AGAIN)
    where = ["--head", branch.name]
    if base:
        where += ["--base", base]
    made = await call("gh", "pr", "create", *where, "--title", inert(_title(state)), "--body-file", "-", stdin=body)
    if not made.passed and "already exists" in made.output:
        made = await call("gh", "pr", "edit", branch.name, "--body-file", "-", stdin=body)
    if not made.passed:
        raise conflict(f"`gh` opened no pull request: {one_line(made.output, 500)}", _AGAIN)
    addresses: list[str] = re.findall(r"https?://\S+", made.output)
    return addresses[-1] if addresses else branch.name


def _title(state: State) -> str:
    landed = state.tasks.having(Landed)
    spec = state.session.prd_path
    numbers = state.plan.source.open_issues if state.plan.source else ()
    if numbers and not spec and len(landed) != 1:
        return one_line(f"Work on {some([f'#{number}' for number in numbers])}", 100)
    if spec and len(landed) != 1:
        return one_line(f"Build {Path(spec).name}", 100)
    return inert(one_line(landed[0].title if landed else state.session.branch, 100))


def _body(state: State) -> str:
    """The report as it will read once this last step is done."""
    account = report.build(state, now(), is_merged=False)
    account.status.session.status = SessionStatus.COMPLETED
    return clip(inert_body(report_markdown(account)), _LONGEST_BODY) + _about_issues(state)


def _about_issues(state: State) -> str:
    """The only lines of the body that GitHub acts on."""
    numbers = state.plan.source.open_issues if state.plan.source else ()
    proved = issues.proved(state)
    lines = [f"Closes #{number}" if number in proved else f"Not proved, so left open: #{number}" for number in numbers]
    return "\n\n" + "\n".join(lines) if lines else ""
