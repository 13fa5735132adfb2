"""Turns a `state.json` of format 1 into format 2.

Format 1 kept some of its state in English sentences. They are matched here as it wrote them, and nowhere else.
"""

import json
from typing import Any

from loki.contract.errors import Exit
from loki.contract.text import one_line
from loki.core.life import Cause, cause_of

Json = dict[str, Any]

_RESUME = "Run `loki resume` to go on."
_SKIP_REASONS = {"Skipped by the user.": "user", "Dropped from the spec.": "dropped"}
_NOT_NEEDED = "No change needed: "
_ADVICE_ON_FAILED_TASKS = "tries again, or `loki skip "
_COMPILED = "It adds compiled files: "


def from_version_1(data: bytes) -> Json:
    old = json.loads(data)
    session = old["session"]
    commands = [check["command"] for check in (*(old["checks"] or []), old["setup"]) if check]
    return {
        "session": {**session, "gitDir": old["gitDir"]},
        "life": _life(old),
        "run": _run(old),
        "base": session["baseCommit"],
        "tip": old["tip"],
        "plan": {"source": old["source"], "wanted": old["toPlan"], "only": old["planOnly"]},
        "checks": {
            "setup": old["setup"],
            "named": old["checks"],
            "detected": old["detected"],
            "serial": old["serialChecks"],
        },
        "testing": {
            "commit": old["tested"],
            "reviewed": old["reviewed"],
            "repairRounds": old["repairRounds"],
            "reviewRounds": old["reviewRounds"],
        },
        "delivery": old["delivery"],
        "phase": session["currentPhase"],
        "phases": old["phases"],
        "agents": {**old["agents"], "usage": old["usage"], "cooldowns": old["cooldowns"], "tools": old["tools"]},
        "warnings": [_warning(text, commands) for text in old["warnings"]],
        "entriesSeen": old["entriesSeen"],
        "notes": old["notes"],
        "requirements": [_requirement(each, old) for each in old["requirements"]],
        "tasks": [_task(task, commands) for task in old["tasks"]],
    }


def _life(old: Json) -> Json:
    session = old["session"]
    if session["status"] in ("starting", "stopping"):
        return {"tag": session["status"]}
    if session["status"] == "running":
        return {"tag": "active", "waitsFor": session["reason"]}
    if session["status"] == "paused":
        return {"tag": "paused", "frozen": "frozen" in (session["reason"] or "")}
    advice = None if session["nextStep"] == _RESUME else session["nextStep"]
    cause = cause_of(Exit(session["exitCode"]))
    if old["died"]:
        cause = Cause.DIED
    elif _ADVICE_ON_FAILED_TASKS in (advice or ""):
        cause = Cause.TASKS_FAILED
    ending = {"cause": cause, "reason": session["reason"], "advice": advice}
    return {"tag": "ended", "at": session["endedAt"], "ending": ending}


def _run(old: Json) -> Json:
    """Format 1 remembered that the fence was off. Now that holds for one run."""
    given = old["given"]
    fenced = given.pop("sandbox", {}).get("enabled", True)
    return {
        "provider": old["session"]["provider"],
        "marker": old["run"],
        "pid": old["session"]["pid"],
        "fenced": fenced,
        "jobs": old["jobs"],
        "maxAttempts": old["maxAttempts"],
        "budget": old["budget"],
        "given": given,
    }


def _requirement(requirement: Json, old: Json) -> Json:
    """A reviewer of format 1 only read. Its verdict names no commit, so the next review asks about it again."""
    judgement = None
    if requirement["met"] is not None:
        judgement = {"standing": "read" if requirement["met"] else "not-met", "evidence": requirement["evidence"] or ""}
    is_note = any(note["id"] == requirement["id"] for note in old["notes"])
    return {
        **requirement,
        "taskIds": requirement["tasks"],
        "topic": "note" if is_note else "plan",
        "judgement": judgement,
    }


def _warning(text: str, commands: list[str]) -> Json:
    about = [command for command in commands if text.startswith(f"`{command}` fails ")]
    return {"text": text, "redCheck": about[0] if about else None}


def _task(task: Json, commands: list[str]) -> Json:
    progress = task["progress"]
    return {
        **task,
        "landsWithNext": progress["landsWithNext"],
        "origin": progress["origin"],
        "repairs": _repaired(task, commands) if progress["origin"] == "repair" else None,
        "archived": progress["archived"],
        "state": _task_state(task),
        "progress": _progress(task),
        "handOvers": [task["output"]] if task["output"] else [],
        "lastWords": task["output"],
        "attempts": _attempts(task),
    }


def _repaired(task: Json, commands: list[str]) -> str | None:
    """The repair of a check with results per test named its command only in its title."""
    titled = [command for command in commands if task["title"] == f"Make `{one_line(command, 60)}` pass"]
    return titled[0] if titled and not task["check"] else task["check"]


def _task_state(task: Json) -> Json:
    progress = task["progress"]
    at = task["completedAt"]
    if task["status"] == "completed":
        return {"tag": "landed", "at": at, "commit": task["commit"], "tested": progress["proved"]}
    if task["status"] == "failed":
        return {"tag": "failed", "at": at, "error": task["error"] or ""}
    if task["status"] == "running":
        return {"tag": "running", "activity": task["activity"]}
    if task["status"] == "skipped":
        if progress["blockedBy"]:
            return {"tag": "blocked", "at": at, "by": progress["blockedBy"]}
        if reason := _SKIP_REASONS.get(task["error"]):
            return {"tag": "skipped", "at": at, "reason": reason}
        words = (task["error"] or "").removeprefix(_NOT_NEEDED)
        return {"tag": "skipped", "at": at, "reason": "not-needed", "words": words}
    if progress["held"]:
        return {"tag": "held", "carrier": progress["carrier"]}
    if task["question"]:
        return {"tag": "asking", "question": task["question"]}
    return {"tag": "queued" if task["status"] == "queued" else "waiting"}


def _progress(task: Json) -> Json:
    old = task["progress"]
    step = {"tag": "needs-turn", "feedback": old["feedback"], "conflicted": old["conflicted"]}
    if old["finishedTree"]:
        step = {"tag": "ready-to-land", "tree": old["finishedTree"]}
    inherited = None
    if old["inheritedTree"]:
        inherited = {"taskIds": old["inherited"], "tree": old["inheritedTree"]}
    challenges = []
    if old["challenged"]:
        challenges.append("weakened")
    settled = []
    if any((attempt["detail"] or "").startswith(_COMPILED) for attempt in task["history"]):
        settled.append("compiled")
    return {
        "step": step,
        "conversation": {"provider": old["provider"], "id": old["conversation"], "briefed": old["briefed"]},
        "workspace": old["worktree"],
        "ref": task["workRef"],
        "inherited": inherited,
        "freeAttempts": old["freeAttempts"],
        "failureDigest": old["failureDigest"],
        "challenges": challenges,
        "settled": settled,
    }


def _attempts(task: Json) -> list[Json]:
    """An attempt that a retry had abandoned had no end, and would now count as open."""
    attempts: list[Json] = task["history"]
    if attempts and not attempts[-1]["endedAt"] and not task["progress"]["attemptOpen"]:
        attempts[-1]["endedAt"] = attempts[-1]["startedAt"]
    return attempts
