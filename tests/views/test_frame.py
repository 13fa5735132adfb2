import random
from datetime import timedelta

import pytest
from rich.cells import cell_len

from loki.contract.base import now
from loki.contract.session import Cooldown, Note, Usage
from loki.contract.status import TaskStatus
from loki.views import words
from loki.views.dashboard import snapshot
from loki.views.estimate import seconds_left
from loki.views.frame import Viewer, frame
from loki.views.layout import lay_out, paint
from tests.views.samples import START, report, task

ODD = ["日本語", "\x1b[2J", "\x1b]0;x\x07", "[bold]", "\n", "\t", "\r", "é", "👩‍💻", "word ", "x" * 30, "`", "\x9b"]


def shown(overview, width, height, **viewer):
    return [paint(line, False) for line in frame(overview, Viewer(**viewer), width, height)]


@pytest.mark.parametrize("seed", range(40))
def test_any_session_fits_any_window(seed):
    pick = random.Random(seed)

    def odd():
        return "".join(pick.choices(ODD, k=pick.randrange(12)))

    tasks = [
        task(
            f"{number}{odd()}",
            pick.choice([*TaskStatus]),
            (0, 9),
            title=odd(),
            activity=odd(),
            error=odd(),
            question=pick.choice([None, None, odd()]),
        )
        for number in range(pick.choice([0, 1, 5, 60]))
    ]
    notes = [Note(id="note-1", text=odd(), task_id=odd(), created_at=START, receipts={odd(): "queued"})]
    overview = report(
        tasks, notes=notes, warnings=[odd()], usage=Usage(cost_usd=1234.5, input_tokens=10**8), budget=2000
    )
    width, height = pick.choice([5, 60, 61, 80, 111, 200]), pick.choice([1, 2, 5, 12, 24, 70])
    viewer = {"notices": [odd()], "selected": tasks[-1].id if tasks else None, "message": odd(), "steps": [odd()]}
    for mode in ({}, {"log": [odd(), odd()]}, {"asking": "Note", "typed": odd()}):
        lines = shown(overview, width, height, **viewer, **mode)
        assert len(lines) == height and lines[-1].strip()
        assert all(cell_len(line) < width and not set(line) & set("\x1b\n\r\t\x07\x9b") for line in lines)
    assert all(
        cell_len(paint(line, False)) <= max(width, 60)
        for line in lay_out(snapshot(overview, max(width, 60)), max(width, 60))
    )


def test_with_500_tasks_it_shows_what_matters():
    states = ["completed"] * 300 + ["failed"] * 40 + ["running"] * 3 + ["queued"] * 57 + ["pending"] * 100
    tasks = [task(f"t{number}", state, activity=f"step {number}") for number, state in enumerate(states)]
    tasks[-1].question = "Which port?"
    limit = Cooldown(provider="claude", until=now() + timedelta(hours=1), reason="usage limit")
    overview = report(tasks, cooldowns=[limit])
    screen = "\n".join(shown(overview, 80, 24))
    for wanted in ("300/500 landed", "40 failed", "Which port?", "LIMIT", "t300", "step 342", "t343", "more: "):
        assert wanted in screen
    assert "▸ t100" in "\n".join(shown(overview, 80, 24, selected="t100"))


@pytest.mark.parametrize(
    ("usage", "cell", "sentence"),
    [
        (Usage(), "?", "cost unknown"),
        (Usage(cost_usd=0, unpriced_tokens=9), "?", "cost unknown"),
        (Usage(cost_usd=1.5, unpriced_tokens=9), "$1.50+", "at least $1.50"),
        (Usage(cost_usd=0.001), "<$0.01", "<$0.01"),
    ],
)
def test_an_unknown_cost_is_never_zero(usage, cell, sentence):
    assert (words.cost(usage), words.spending(usage)) == (cell, [sentence])


def test_the_estimate_needs_a_basis_and_follows_the_longer_of_chain_and_load():
    done = [task("a", "completed", (0, 60), estimate=1), task("b", "completed", (0, 60)), task("c", "running")]
    chain = [task("d", depends_on=["c"]), task("e", depends_on=["d"], estimate=5)]
    assert seconds_left(report(done[1:] + chain)) is None
    assert seconds_left(report(done + chain, state="paused")) is None
    assert seconds_left(report(done + chain)) == 60 + 60 + 300
    assert seconds_left(report(done + [task(f"t{number}", "queued") for number in range(39)])) == 40 * 60 / 4
