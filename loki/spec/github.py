"""Fetches issues through `gh`, which knows the repository, the host and the login, and does the paging."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.plan import MAX_ISSUES
from loki.contract.text import one_line
from loki.spec.issues import Issue

_FIELDS = "number,title,body,state,url,author,labels,comments"
_LISTED_COMMENTS = 100
"""`gh issue list` gives no more of an issue's comments than these, while `gh issue view` gives all."""
_PATIENCE = 120


def fetch(folder: Path, numbers: list[int], labels: list[str]) -> list[Issue]:
    """The issues with these numbers, and the open ones that have all of these labels."""
    found = {issue["number"]: issue for issue in _labelled(folder, labels)} if labels else {}
    if len(found.keys() | numbers) > MAX_ISSUES:
        raise invalid(f"That is more than the limit of {MAX_ISSUES} issues.", "Choose fewer, with a further label.")
    cut_short = [number for number, issue in found.items() if len(issue["comments"]) >= _LISTED_COMMENTS]
    unlisted = [number for number in dict.fromkeys(numbers) if number not in found]
    for number in [*cut_short, *unlisted]:
        found[number] = _gh(folder, f"issue {number}", "view", str(number))
        if found[number]["url"].endswith(f"/pull/{number}"):
            raise invalid(f"#{number} is a pull request, not an issue.", "Give the number of an issue.")
    return list(found.values())


def _labelled(folder: Path, labels: list[str]) -> list[Issue]:
    # `gh` reads the value of `--label` as a line of CSV.
    flags = ['--label="{}"'.format(label.replace('"', '""')) for label in labels]
    issues: list[Issue] = _gh(folder, "the issues", "list", "--state=open", f"--limit={MAX_ISSUES + 1}", *flags)
    if not issues:
        names = " and ".join(f"`{one_line(label, 60)}`" for label in labels)
        raise invalid(f"No open issue has the label {names}.", "Check the spelling with `gh label list`.")
    return issues


def _gh(folder: Path, wanted: str, *arguments: str) -> Any:
    # Either of these two makes `gh` colour its JSON.
    environment = {name: value for name, value in os.environ.items() if name not in ("CLICOLOR_FORCE", "GH_FORCE_TTY")}
    try:
        done = subprocess.run(
            ["gh", "issue", *arguments, f"--json={_FIELDS}"],
            cwd=folder,
            env={**environment, "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        )
    except FileNotFoundError:
        cause = "`--issue` and `--label` need the GitHub CLI, and `gh` was not found."
        raise invalid(cause, "Install it and run `gh auth login`.") from None
    except subprocess.TimeoutExpired:
        cause = f"`gh` did not fetch {wanted} within {_PATIENCE} seconds."
        raise LokiError(ErrorCode.OPERATION_FAILED, cause, "Check the network, and try again.") from None
    if done.returncode:
        cause = f"`gh` could not fetch {wanted}: {one_line(done.stderr.decode(errors='replace'), 400)}"
        raise invalid(cause, "See that `gh issue list` works in this repository.")
    return json.loads(done.stdout)
