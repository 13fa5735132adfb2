"""Notices an agent that repeats itself and gets nowhere, while every repeat is paid for."""

import asyncio
import json
import re
from collections import deque

from loki.contract.text import one_line
from loki.providers.base import Failed, Failure, FailureKind, Steer

WARN_AFTER = 8
END_AFTER = 16
POLLS_PER_REPEAT = 8
"""How many repeats of a step that waits count as one."""

_LONGEST_CYCLE = 3
_WAITS = re.compile(r"\b(sleep|wait)\b")
_DURATION = re.compile(r"\b\d{1,9}(\.\d{1,9})? ?m?s\b")
_WARNING = (
    "You have now repeated `{step}` many times with the same result, so another try will not change it. "
    "Try something else, or end your turn and say what stands in the way. "
    "If you are waiting for something, use one command that sleeps until it is ready."
)


class LoopWatch:
    """Tells the agent once that it is in a loop, and ends the turn if it stays in one.

    A step is a repeat if one of the last few had the same call and the same result. Any other starts the count anew.
    """

    def __init__(self, inbox: asyncio.Queue[Steer]) -> None:
        self._inbox = inbox
        self._recent: deque[int] = deque(maxlen=_LONGEST_CYCLE)
        self._recently_waited: deque[bool] = deque(maxlen=_LONGEST_CYCLE)
        self._repeats = 0.0
        self._warned = False

    def saw(self, step: str, arguments: object, result: str) -> None:
        """Take a tool call that has ended. `step` is how the status shows it. May raise `Failed`."""
        # A test run that fails in the same way still takes another time.
        fingerprint = hash(json.dumps([step, arguments, _DURATION.sub("", result)]))
        self._recently_waited.append(_WAITS.search(step) is not None)
        if fingerprint not in self._recent:
            self._repeats = 0
        elif any(self._recently_waited):
            self._repeats += 1 / POLLS_PER_REPEAT
        else:
            self._repeats += 1
        self._recent.append(fingerprint)

        if self._repeats >= END_AFTER:
            message = f"The agent kept repeating `{one_line(step)}` with the same result, and was stopped."
            raise Failed(Failure(FailureKind.OTHER, message))
        if self._repeats >= WARN_AFTER and not self._warned:
            self._warned = True
            self._inbox.put_nowait(Steer("loop", _WARNING.format(step=one_line(step))))
