"""Fetches issues through `gh`, which knows the repository, the host and the login, and does the paging."""

import json
from pathlib import Path
from typing import Any

from loki.contract.errors import invalid
from loki.contract.plan import MAX_ISSUES
from loki.contract.text import one_line
from loki.forge.api import run_gh
from loki.spec.issues import Issue

_FIELDS = "number,title,body,state,url,author,labels,comments"
_LISTED_COMMENTS = 100
"""`gh issue list` gives no more of an issue's comments than these, while `gh issue view` gives all."""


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
    done = run_gh(folder, "issue", *arguments, f"--json={_FIELDS}")
    if done.returncode:
        cause = f"`gh` could not fetch {wanted}: {one_line(done.stderr, 400)}"
        raise invalid(cause, "See that `gh issue list` works in this repository.")
    return json.loads(done.stdout)
