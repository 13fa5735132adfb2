"""Has the secret scanner read the session's commits before the review and before a push.

Fixtures hold fake keys, so a finding is an item for the reviewer to rule on, or for the user to accept.
"""

from functools import lru_cache

from loki.contract.status import Standing
from loki.contract.text import command_line
from loki.core import reviewing
from loki.core.commands.review import Doubted
from loki.core.life import Cause, Ending
from loki.prompts.text import template
from loki.repository import scanner
from loki.repository.repo import Repo
from loki.repository.scanner import Leak
from loki.store.home import scanner_rules
from loki.store.ledger import Ledger
from loki.supervisor.halt import Halt
from loki.waiting import offload

_OPEN = (None, Standing.NOT_MET, Standing.UNVERIFIED)


async def before_review(ledger: Ledger, repo: Repo) -> None:
    """A key that was ruled real and has been taken out is still in the history, which no task can mend."""
    for leak in await _open_leaks(ledger, repo):
        item = reviewing.find(ledger.state, leak.id)
        if item and item.task_ids and not leak.remains:
            reason = f"A credential ({leak.kind}) is gone from the files, but stays in the history: {leak.place}."
            raise _halt(leak, reason, "Revoke it")


async def before_push(ledger: Ledger, repo: Repo) -> None:
    for leak in await _open_leaks(ledger, repo):
        reason = f"Nothing was pushed: what looks like a credential ({leak.kind}) is in {leak.place}."
        raise _halt(leak, reason, "See that it is a fake, or revoke it")


async def _open_leaks(ledger: Ledger, repo: Repo) -> list[Leak]:
    """Make each finding an item, and return those that nobody has found harmless."""
    found = []
    for leak in await offload(_scan, repo, ledger.state.base, ledger.state.tip):
        item = reviewing.find(ledger.state, leak.id)
        if not item:
            ledger.apply(Doubted(leak.id, template("leak", kind=leak.kind, place=leak.place)))
        if not item or item.standing in _OPEN:
            found.append(leak)
    return found


@lru_cache(maxsize=1)
def _scan(repo: Repo, base: str, tip: str) -> list[Leak]:
    """A result that is reviewed and then pushed is read once."""
    return scanner.scan(repo.git, base, tip, scanner_rules())


def _halt(leak: Leak, reason: str, first_step: str) -> Halt:
    accept = command_line("loki", "accept", leak.id)
    return Halt(Ending(Cause.UNVERIFIED, reason, f"{first_step}; then run `{accept}` and `loki resume`."))
