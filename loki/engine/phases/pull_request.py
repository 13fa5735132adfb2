"""`--pr`: pushes the branch, and opens a pull request through `gh` with the report as its body."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from loki.contract.errors import conflict, invalid
from loki.contract.report import Report
from loki.contract.text import clip, one_line
from loki.engine.checks import shell
from loki.engine.run import Run
from loki.repository import git
from loki.repository.repo import Repo
from loki.sandbox.child import SpawnSpec

_PATIENCE = 30
_LONGEST_BODY = 60_000  # GitHub takes 65,536 characters


def require_means(repo: Repo) -> None:
    if not shutil.which("gh"):
        raise invalid("`--pr` needs the GitHub CLI, and `gh` was not found.", "Install it and run `gh auth login`.")
    remote, _ = _target(repo)
    code, _, why = repo.git.run("ls-remote", "--heads", "--", remote, "HEAD", timeout=_PATIENCE)
    if code:
        raise invalid(
            f"`--pr` cannot reach the remote {remote}: {one_line(why)}",
            "See that `git push` works without a prompt.",
        )
    try:
        subprocess.run(
            ["gh", "auth", "status"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
            check=True,
        )
    except subprocess.SubprocessError:
        raise invalid("`--pr` needs `gh` to be logged in.", "Run `gh auth login`.") from None


def _target(repo: Repo) -> tuple[str, str | None]:
    """The remote, and the branch there that the current one follows."""
    remotes = repo.git("remote").split() if repo.git_dir.exists() else []
    if not remotes:
        raise invalid("`--pr` needs a remote to push to.", "Add one with `git remote add origin URL`.")
    followed = repo.git("config", f"branch.{repo.branch()}.remote", ok=(0, 1))
    if followed in remotes:
        return followed, repo.git("config", f"branch.{repo.branch()}.merge", ok=(0, 1)).removeprefix("refs/heads/")
    return "origin" if "origin" in remotes else remotes[0], None


async def open(run: Run, account: Report) -> str:
    """Returns its address. A follow-up updates the one that is open."""
    from loki.views.markdown import report_markdown

    repo, branch, session = run.branch.repo, run.branch.name, run.state.session
    remote, base = _target(repo)
    place = SpawnSpec(repo.root, {**git.environment(), "GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1"})
    body = clip(report_markdown(account), _LONGEST_BODY)
    tasks = [task for task in account.tasks if task.commit]
    title = tasks[0].title if len(tasks) == 1 or not session.prd_path else f"Build {Path(session.prd_path).name}"

    async def call(*argv: str, stdin: str = "") -> shell.Outcome:
        return await shell.execute(run, shlex.join(argv), place, stdin=stdin)

    # The user's hooks run here: a pre-push hook may be what uploads large files.
    pushed = await call("git", "push", "-q", "--", remote, f"{run.state.tip}:refs/heads/{branch}")
    if not pushed.passed:
        raise conflict(
            f"{branch} could not be pushed: {one_line(pushed.output, 500)}",
            "Put that right and run `loki resume`.",
        )
    where = ["--head", branch, *(["--base", base] if base else [])]
    made = await call("gh", "pr", "create", *where, "--title", one_line(title, 100), "--body-file", "-", stdin=body)
    if not made.passed and "already exists" in made.output:
        made = await call("gh", "pr", "edit", branch, "--body-file", "-", stdin=body)
    if not made.passed:
        raise conflict(
            f"`gh` opened no pull request: {one_line(made.output, 500)}",
            "Put that right and run `loki resume`.",
        )
    addresses: list[str] = re.findall(r"https?://\S+", made.output)
    return addresses[-1] if addresses else branch
