"""What CI says of a commit: GitHub's check runs, and the commit statuses that other services set."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from loki.forge.api import Refused
from loki.forge.pulls import Pulls

_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_ERROR = "##[error]"


class Outcome(Enum):
    PENDING = auto()
    GREEN = auto()
    RED = auto()
    STUCK = auto()
    """It was cancelled, or waits for someone's approval. No change to the code would help."""


_OUTCOMES = {
    None: Outcome.PENDING,
    "pending": Outcome.PENDING,
    "success": Outcome.GREEN,
    "neutral": Outcome.GREEN,
    "skipped": Outcome.GREEN,
    "failure": Outcome.RED,
    "error": Outcome.RED,
    "timed_out": Outcome.RED,
}


@dataclass(frozen=True)
class Job:
    name: str
    outcome: Outcome
    url: str
    summary: str
    actions_id: int | None = None
    """Only a job of GitHub Actions has a log that can be fetched."""


def jobs(pulls: Pulls, commit: str) -> list[Job]:
    about = f"{pulls.repository}/commits/{commit}"
    found = [_check_run(each) for each in pulls.api.pages(f"{about}/check-runs", "check_runs")]
    for each in pulls.api.pages(f"{about}/status", "statuses"):
        outcome = _OUTCOMES.get(each["state"], Outcome.STUCK)
        found.append(Job(each["context"], outcome, each["target_url"] or "", each["description"] or ""))
    return found


def log(pulls: Pulls, job: Job) -> str:
    """Return the log up to its last error, which the clearing-up would bury, or else the job's own summary."""
    if not job.actions_id:
        return job.summary
    try:
        text = _TIMESTAMP.sub("", pulls.api.text(f"{pulls.repository}/actions/jobs/{job.actions_id}/logs"))
    except Refused:  # it has expired, or the login may not read it
        return job.summary
    before, error, after = text.rpartition(_ERROR)
    return before + error + after.partition("\n")[0] if error else text


def _check_run(found: dict[str, Any]) -> Job:
    outcome = _OUTCOMES.get(found["conclusion"], Outcome.STUCK)
    if found["status"] == "waiting":
        outcome = Outcome.STUCK
    summary = "\n".join(filter(None, (found["output"].get(part) for part in ("title", "summary", "text"))))
    is_actions = (found["app"] or {}).get("slug") == "github-actions"
    return Job(found["name"], outcome, found["html_url"] or "", summary, found["id"] if is_actions else None)
