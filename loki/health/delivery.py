"""Whether `--pr` and `--deploy` could work. That is found at the start, not hours later."""

from loki.contract.errors import invalid
from loki.contract.settings import Settings
from loki.contract.text import count
from loki.core.state import Target
from loki.forge import route, wording
from loki.repository.repo import Repo
from loki.sandbox.spawning import missing_program


def require_deploy_commands(settings: Settings) -> None:
    if not settings.deploy.command:
        raise invalid("`--deploy` has no command to run.", "Set `[deploy] command` in loki.toml.")
    if settings.setup:
        return  # it may install the programs
    for command in filter(None, (settings.deploy.command, settings.deploy.rollback, settings.monitor.probe)):
        if program := missing_program(command):
            raise invalid(f"`{program}` was not found, and `--deploy` needs it.", "Install it, or correct the command.")


def require_forge(repo: Repo, target: Target, base: str | None, settings: Settings) -> list[str]:
    """Only the login that the repository needs is tried. Returns what the user should know about the base."""
    found = route.find(repo, target)
    wording.branch_name(repo.git, settings.pr.branch, "", "session")
    remote_base = found.base.fetch(found.base_branch)
    if not remote_base:
        raise invalid(f"There is no branch {found.base_name} to open a pull request for.", "Push it first.")
    unpushed = int(repo.git("rev-list", "--count", f"{remote_base}..{base}", "--")) if base else 0
    if not unpushed:
        return []
    lack = f"{found.base_name} lacks {count(unpushed, 'commit')} of the base"
    return [f"{lack}. The pull request leaves that out, so push it if the work needs it."]
