"""Whether `--pr` and `--deploy` could work. That is found at the start, not hours later."""

import shutil
import subprocess

from loki.contract.errors import invalid
from loki.contract.settings import Settings
from loki.contract.text import one_line
from loki.repository.repo import Repo
from loki.sandbox.spawning import missing_program

_PATIENCE = 30


def require_deploy_commands(settings: Settings) -> None:
    if not settings.deploy.command:
        raise invalid("`--deploy` has no command to run.", "Set `[deploy] command` in loki.toml.")
    if settings.setup:
        return  # it may install the programs
    for command in filter(None, (settings.deploy.command, settings.deploy.rollback, settings.monitor.probe)):
        if program := missing_program(command):
            raise invalid(f"`{program}` was not found, and `--deploy` needs it.", "Install it, or correct the command.")


def require_forge(repo: Repo) -> None:
    if not shutil.which("gh"):
        raise invalid("`--pr` needs the GitHub CLI, and `gh` was not found.", "Install it and run `gh auth login`.")
    remote, _ = push_target(repo)
    code, _, why = repo.git.run("ls-remote", "--heads", "--", remote, "HEAD", timeout=_PATIENCE)
    if code:
        cause = f"`--pr` cannot reach the remote {remote}: {one_line(why)}"
        raise invalid(cause, "See that `git push` works without a prompt.")
    try:
        command = ["gh", "auth", "status"]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, check=True)
    except subprocess.SubprocessError:
        raise invalid("`--pr` needs `gh` to be logged in.", "Run `gh auth login`.") from None


def push_target(repo: Repo) -> tuple[str, str | None]:
    """The remote, and the branch there that the current one follows."""
    remotes = repo.git("remote").split() if repo.git_dir.exists() else []
    if not remotes:
        raise invalid("`--pr` needs a remote to push to.", "Add one with `git remote add origin URL`.")
    section = f"branch.{repo.branch()}"
    followed = repo.git("config", f"{section}.remote", ok=(0, 1))
    if followed in remotes:
        return followed, repo.git("config", f"{section}.merge", ok=(0, 1)).removeprefix("refs/heads/")
    if "origin" in remotes:
        return "origin", None
    return remotes[0], None
