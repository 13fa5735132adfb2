"""Which runs of steps are a loop."""

import asyncio
import random

import pytest

from loki.providers.base import Failed
from loki.providers.loops import END_AFTER, POLLS_PER_REPEAT, LoopWatch


def watch(steps):
    """How many notes the agent gets, and after how many steps its turn is ended, if it is."""
    inbox = asyncio.Queue()
    loops = LoopWatch(inbox)
    for number, (step, result) in enumerate(steps, 1):
        try:
            loops.saw(step, None, result)
        except Failed:
            return inbox.qsize(), number
    return inbox.qsize(), None


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_short_cycle_gets_one_note_and_is_then_ended(length):
    cycle = [(f"$ step {number}", "no") for number in range(length)]
    assert watch(cycle * 50) == (1, length + END_AFTER)


def test_a_result_that_differs_only_in_its_duration_is_the_same():
    assert watch([("$ pytest", f"1 failed in 0.{number}s") for number in range(50)])[1] == 1 + END_AFTER


def test_polling_goes_on_for_long_but_not_for_ever():
    poll = [("$ sleep 10", ""), ("$ curl localhost", "pending")]
    assert watch(poll * 30) == (0, None)
    assert watch(poll * 500) == (1, 2 + END_AFTER * POLLS_PER_REPEAT)


def test_an_agent_that_does_something_new_now_and_then_is_left_alone():
    rng = random.Random(1)
    steps = []
    for edit in range(500):
        steps += [(f"edit {edit}", "ok")] + [("$ pytest", "1 failed")] * rng.randrange(8)
    assert watch(steps) == (0, None)
