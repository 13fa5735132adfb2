import random
import re
import shlex
from datetime import timedelta
from typing import get_args

import pytest
from rich.cells import cell_len

from loki.contract.base import now
from loki.contract.session import Cooldown, Note, Outcome, Span, Usage
from loki.contract.status import TaskStatus
from loki.views import words
from loki.views.dashboard import snapshot
from loki.views.estimate import seconds_left
from loki.views.layout import lay_out, paint
from loki.views.live import pane
from loki.views.live.frame import frame
from loki.views.live.viewer import Hint, Pane, Question, Viewer
from loki.views.names import short_ids
from loki.views.tasks import detail, listing
from tests.views.samples import START, report, spans, task, text

ODD = ["日本語", "\x1b[2J", "\x1b]0;x\x07", "[bold]", "\n", "\t", "\r", "é", "👩‍💻", "word ", "x" * 30, "`", "\x9b"]
HINTS = [Hint(key, "does this") for key in "abcdefg"] + [Hint("?", "keys")]


def shown(overview, width, height, **viewer):
    return [paint(line, False) for line in frame(overview, Viewer(hints=HINTS, **viewer), width, height)]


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
    log = Pane(["log", "failure"], "log", viewer["selected"], pane.log([odd(), odd()]), from_end=True)
    modes = [
        {},
        {"help": HINTS},
        {"pane": log},
        {"pane": log, "zoomed": True},
        {"typing": Question("Note", odd(), odd())},
        {"confirming": odd()},
    ]
    for mode in modes:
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
    for wanted in ("300/500 landed", "40 failed", "Which port?", "LIMIT", "t300", "step 342", "more: "):
        assert wanted in screen
    tasks[340:343] = [task(f"r{number}", "running") for number in range(20)]
    assert "t300" in "".join(shown(report(tasks), 60, 16))
    assert "▸ t100" in "\n".join(shown(overview, 80, 24, selected="t100"))


@pytest.mark.parametrize(
    ("usage", "cell", "sentence"),
    [
        (Usage(), "?", "cost unknown"),
        (Usage(cost_usd=0, unpriced_tokens=9), "?", "cost unknown"),
        (Usage(cost_usd=1.5, unpriced_tokens=9), "$1.50+", "at least $1.50"),
        (Usage(cost_usd=1.5, estimated_usd=1), "~$1.50", "$1.50 estimated"),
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


def running(id, seconds):
    return task(id, "running", activity="Edit", spans=[Span(start=now() - timedelta(seconds=seconds))])


def test_the_estimate_goes_when_it_would_stick_or_be_cut():
    done = [task(id, "completed", (0, 15)) for id in "ab"]
    assert seconds_left(report([*done, running("c", 60), task("d", depends_on=["c"])])) is None
    assert seconds_left(report([*done, running("c", 60), *(task(f"t{n}", "queued") for n in range(400))])) == 1500
    overview = report([*done, running("c", 1), task("d", "failed"), task("e", "skipped")])
    assert "15s left" in "".join(shown(overview, 100, 24)) and "abo" not in "".join(shown(overview, 60, 24))


@pytest.mark.parametrize("size", [(60, 20), (80, 24), (140, 24)])
@pytest.mark.parametrize("steps", [[], [f"step {number}" for number in range(9)]])
@pytest.mark.parametrize("others", [3, 500])
def test_urgent_tasks_and_steps_win_the_room_and_rows_keep_their_order(size, steps, others):
    states = ["completed", "skipped", "queued"]
    tasks = [task(f"t{number:03}", states[number % 3]) for number in range(others)]
    tasks += [task("t600", "failed"), running("t601", 1), task("t602", question="Why?"), running("t603", 1)]
    notes = [Note(id=f"note-{number}", text="x", task_id=None, created_at=START) for number in range(3)]
    lines = shown(report(tasks, notes=notes, warnings=["old"] * 3), *size, steps=steps)
    rows = [line.split()[0] for line in lines if line.startswith("   t")]
    assert rows == sorted(rows) and rows[-4:] == ["t600", "t601", "t602", "t603"]
    assert (" step 8" in lines) == bool(steps)


def test_times_leave_out_a_stop_and_a_frozen_task_says_so():
    resumed = task("a", "completed", (0, 9000), spans=spans((0, 10), (8995, 9000)))
    tasks = [resumed, task("b", "running", spans=spans((0, 20))), task("c", question="Why?", spans=spans((0, 30)))]
    overview = report(tasks, state="paused")
    overview.status.session.spans = spans((0, 35), (8995, 9000))
    screen = " ".join(text(snapshot(overview, 80)).split())
    for wanted in ("paused · 40s", "completed 1 15s", "‖ frozen 20s", "? asks 30s"):
        assert wanted in screen
    assert "landed · claude · 15s" in text(detail(resumed, None))


def test_a_table_keeps_ids_whole_where_it_can_and_has_costs_only_if_one_is_known():
    tasks = [task("storage-layer-sqlite-and-migrations", "completed", (0, 9))]
    assert text(listing(tasks, 60), 60).endswith("storage-layer-s…  ✓ completed    1    9s  Do storage-layer-…")
    assert tasks[0].id in text(listing(tasks, 80), 80) and "COST" not in text(listing(tasks, None))
    assert "COST" in text(listing([*tasks, task("b", "completed", (0, 9), usage=Usage(cost_usd=1))], None))


@pytest.mark.parametrize("agent", ["custom", None])
def test_only_a_task_that_an_agent_has_worked_on_has_an_unknown_cost(agent):
    tasks = [task("a", "completed", (0, 9), usage=Usage(cost_usd=1)), task("b", "completed", (0, 9), agent=agent)]
    assert ("?" in text(listing(tasks, None))) == bool(agent)


def test_a_narrow_window_keeps_ids_apart_and_says_what_it_cuts():
    tasks = [task(f"implement-the-storage-part-{number}-of-it", "running") for number in range(2)]
    tasks[0].question = "Which one? " * 30
    lines = shown(report(tasks), 60, 12)
    assert "…ge-part-0…" in "".join(lines) and "…ge-part-1…" in "".join(lines) and lines[-1].endswith("? keys")
    assert [line for line in lines if "one?" in line and "asks" not in line][-1].endswith("…")
    assert tasks[1].id in "".join(shown(report(tasks), 220, 12))


@pytest.mark.parametrize("seed", range(10))
def test_shortened_ids_stay_apart_and_fit(seed):
    pick = random.Random(seed)
    before, after, limit = "step-of-"[: pick.randrange(9)] * 4, "-end" * pick.randrange(9), pick.randrange(10, 40)
    short = short_ids([task(f"{before}{number:03}{after}") for number in range(300)], limit)
    assert len(set(short.values())) == 300
    assert all(len(name) <= limit and name.strip("…") in id for id, name in short.items())


def test_the_comments_on_a_tasks_commands_line_up():
    failed = task("storage-layer", "failed", (0, 9), work_ref="refs/loki/abcd1234/tasks/storage-layer")
    columns = [line.index("#") for line in text(detail(failed, None)).splitlines() if "#" in line]
    assert len(columns) == 5 and len(set(columns)) == 1


@pytest.mark.parametrize(
    ("size", "task_count", "selected", "has_pane"),
    [
        ((160, 50), 7, None, True),
        ((160, 50), 500, None, True),
        ((80, 24), 500, "t1", True),
        ((80, 24), 500, None, False),
    ],
)
def test_the_pane_takes_the_spare_rows_or_its_share(size, task_count, selected, has_pane):
    overview = report([running("t0", 1), *(task(f"t{number}") for number in range(1, task_count))])
    content = pane.log(f"12:00:00 step {number}" for number in range(99))
    lines = shown(overview, *size, selected=selected, pane=Pane(["log"], "log", "t0", content, from_end=True))
    assert (lines[-2] == " 12:00:00 step 98") == has_pane
    assert any(line.startswith("   t0 ") for line in lines)


def test_hints_quote_an_id_for_the_shell():
    odd = task("it's $(x)", "failed", (0, 9), question="Why?")
    commands = [shlex.split(line, comments=True) for line in text(detail(odd, "ab")).split("Next\n")[1].splitlines()]
    assert len(commands) == 4 and all(odd.id in words and words[-2:] == ["-s", "ab"] for words in commands)


@pytest.mark.parametrize("outcome", get_args(Outcome))
def test_every_outcome_of_an_attempt_has_words(outcome):
    tried = task("a", "failed", (0, 9))
    tried.history[0] = tried.history[0].model_copy(update={"outcome": outcome})
    assert re.search(r"1\. \S [\w ]+ · claude", text(detail(tried, None)))
