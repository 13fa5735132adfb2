"""Reads a worker's last message: its hand-over, and the lines with which it may close that."""

import re
from dataclasses import dataclass

_WORDS = "NO CHANGE NEEDED|QUESTION|NOT DONE|NEEDS|CHECK IS WRONG|SUBJECT"
_CLOSING_LINE = re.compile(rf"[\s*_`>-]*({_WORDS})[*_]*:[*_]*\s*(.*?)[\s*]*")
_CONTINUATION = re.compile(r"\s*$|\s+\S|[-*•] |\d+[.)] ")
_MOST_NEEDS = 10


@dataclass(frozen=True)
class Closing:
    hand_over: str = ""
    question: str | None = None
    no_change: str | None = None
    not_done: str | None = None
    dispute: str | None = None
    """Why the agent holds a check to be wrong."""
    needs: tuple[str, ...] = ()
    subject: str | None = None
    """The first line for its commit, where a hook has refused Loki's."""


def read(message: str) -> Closing:
    """Only lines at the end count, each with any list or indented lines below it. One quoted earlier does not."""
    lines = message.split("\n")
    said: list[tuple[str, str]] = []
    end = len(lines)
    for number in reversed(range(len(lines))):
        if found := _CLOSING_LINE.fullmatch(lines[number]):
            words = " ".join(" ".join([found[2], *lines[number + 1 : end]]).split())
            said.insert(0, (found[1], words))
            end = number
        elif not _CONTINUATION.match(lines[number]):
            break
    last = {kind: words or "It gave no reason." for kind, words in said if not _says_nothing(words)}
    needs = [words for kind, words in said if kind == "NEEDS" and words and not _says_nothing(words)]
    return Closing(
        hand_over="\n".join(lines[:end]).strip(),
        question=last.get("QUESTION"),
        no_change=last.get("NO CHANGE NEEDED"),
        not_done=last.get("NOT DONE"),
        dispute=last.get("CHECK IS WRONG"),
        needs=tuple(needs[:_MOST_NEEDS]),
        subject=last.get("SUBJECT") if ("SUBJECT", "") not in said else None,
    )


def _says_nothing(words: str) -> bool:
    """Models like to fill in a form, as in `NEEDS: none`."""
    return words.lower().strip(".`() ") in ("none", "nothing", "n/a", "-")
