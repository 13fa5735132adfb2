"""Does exit 0 mean that a library was rebuilt? `python -m tests.eval` prints the tables of docs/performance.md.

With no `--provider` it replays real and wrong solutions, and fails unless the right ones exit 0 and the wrong ones 1.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from loki.contract.errors import Exit
from tests.eval import live, mistakes, replay
from tests.eval.libraries import LIBRARIES, Exercise
from tests.kit.project import system_tools


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def verdict(ending):
    if ending.code == 0:
        return "exit 0"
    return "stopped at the review" if ending.reviewed else "stopped by the checks"


def replay_all(exercises, number, review, folder):
    """Returns how many replays ended as they should not."""
    tools = system_tools(folder / "tools")
    verdicts = Counter()
    misjudged = 0
    header("Library", "Seed", "Replay", "Exit", "Tests passed", "Seconds", "Reason")
    for exercise in exercises:
        for seed, script in mistakes.series(exercise, number):
            ending = replay.run(exercise, script, folder / f"{exercise.name}-{seed}", tools, review)
            verdicts[script.kind, verdict(ending)] += 1
            if ending.code != (Exit.DONE if seed is None else Exit.FAILED):
                misjudged += 1
            passed = f"{ending.passed} of {len(exercise.passable)}"
            reason = " ".join(ending.reason.split())[:80]
            row(
                exercise.name, seed, f"{script.kind} {script.where}", ending.code, passed, round(ending.seconds), reason
            )
    columns = ("exit 0", "stopped by the checks", "stopped at the review")
    header("Replay", *columns)
    for kind in ("right", *mistakes.KINDS):
        row(kind, *(verdicts[kind, column] for column in columns))
    return misjudged


def compare_all(exercises, provider, folder):
    header("Library", "Built by", "Exit", "Tests passed", "Tokens", "Seconds")
    for exercise in exercises:
        for name, build in (("Loki", live.with_loki), (provider, live.alone)):
            attempt = build(exercise, provider, folder / f"{exercise.name}-{name}", dict(os.environ))
            passed = f"{attempt.passed} of {len(exercise.passable)}"
            row(exercise.name, name, attempt.code, passed, attempt.tokens, round(attempt.seconds))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", action="append", choices=[each.name for each in LIBRARIES], help="default: all")
    parser.add_argument("--wrong", type=int, default=17, help="how many wrong replays of each library")
    parser.add_argument("--no-review", action="store_true", help="replay with the checks alone")
    parser.add_argument("--provider", choices=live.PROVIDERS, help="spend your account: Loki against the plain CLI")
    arguments = parser.parse_args()
    chosen = [each for each in LIBRARIES if not arguments.library or each.name in arguments.library]
    exercises = [Exercise(each.name, each.download(), each.modules) for each in chosen]
    with tempfile.TemporaryDirectory() as temp:
        folder = Path(temp).resolve()
        if arguments.provider:
            compare_all(exercises, arguments.provider, folder)
            return
        if misjudged := replay_all(exercises, arguments.wrong, not arguments.no_review, folder):
            sys.exit(f"\nReplays that ended as they should not: {misjudged}.")


main()
