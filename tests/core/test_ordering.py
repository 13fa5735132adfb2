"""What the planner's answer does to an imported list, and which task starts next."""

import json
import random
from dataclasses import replace

import pytest

from loki.contract import requests
from loki.contract.errors import LokiError
from loki.contract.plan import Reading, TaskFile, TaskSpec
from loki.core import ordering, picking, rules
from loki.core.answers import Order
from loki.core.commands import plan, session, tasks
from loki.core.state import Delivery, Source
from loki.core.task import Landed, Queued
from loki.spec.importing import from_text
from tests.core.simulation import BEGINNING, RUN, new_state


def after(state, *commands):
    for command in commands:
        state = rules.apply(state, command, BEGINNING).state
    return state


def taking(reading, is_edit=False):
    return plan.SpecTaken(reading, Source("digest"), is_edit, keep_setup=False, keep_checks=False)


def reading_of(text):
    found = from_text(text, None, False, None)
    return Reading(mode="import", summary="", text="", plan=found.plan, implied=found.implied, closers=found.closers)


def begun(reading, jobs=3):
    run = replace(RUN, jobs=jobs)
    return after(new_state(), session.RunBegan(run, Delivery()), taking(reading), session.RunReady())


def listed(*titles):
    return reading_of("".join(f"- [ ] T{number} {title}\n" for number, title in enumerate(titles, 1)))


def answer(*entries):
    return plan.ListOrdered(Order.model_validate({"tasks": entries}))


def landing(task_id):
    return [tasks.TaskStarted(task_id), tasks.AttemptBegan(task_id), tasks.TaskLanded(task_id, f"commit-{task_id}")]


def ancestors(state, task_id):
    needs = state.tasks[task_id].depends_on
    return set(needs).union(*(ancestors(state, id) for id in needs))


def queued(state):
    return [task.id for task in state.tasks.having(Queued)]


FOUR = listed("Add a", "Add b", "Add c", "Add d")
JOINED = answer({"id": "T2"}, {"id": "T3", "joinTo": "T2"}, {"id": "T4", "joinTo": "T2"})


def test_a_stated_dependency_holds_whatever_the_answer():
    state = begun(listed("Add a", "Add b", "Add c", "Add d (depends on T2)"))
    state = after(state, answer({"id": "T2"}, {"id": "T3"}, {"id": "T4"}))
    assert [task.depends_on for task in state.tasks] == [(), (), (), ("T2",)]


def test_dependencies_that_the_user_names_meanwhile_hold():
    state = after(begun(FOUR), requests.EditTaskRequest(task_id="T4", depends_on=["T3"]), answer({"id": "T4"}))
    assert state.tasks["T4"].depends_on == ("T3",)


def test_a_task_that_the_answer_leaves_out_waits_for_all_above_it():
    state = after(begun(FOUR), answer({"id": "T2"}, {"id": "T3"}))
    assert ancestors(state, "T4") == {"T1", "T2", "T3"}


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ([{"id": "T9"}], "T9"),
        ([{"id": "T2", "dependsOn": ["T0"]}], "T0"),
        ([{"id": "T2"}, {"id": "T2"}], "twice"),
        ([{"id": "T2", "dependsOn": ["T3"]}], "cycle"),
        (
            [{"id": "T2"}, {"id": "T3", "dependsOn": ["T2"]}, {"id": "T4", "dependsOn": ["T3"], "joinTo": "T2"}],
            "joined",
        ),
    ],
)
def test_an_answer_that_cannot_run_is_sent_back(entries, problem):
    assert problem in ordering.schedule(begun(FOUR), answer(*entries).order.tasks)


def test_groups_and_waves_state_an_order():
    rows = [f"  - {{title: Do {n}, completed: false, parallel_group: {n // 2 + 1}}}\n" for n in range(4)]
    assert not begun(reading_of("tasks:\n" + "".join(rows))).plan.order.implied


def test_beside_numbered_groups_only_the_other_tasks_may_move():
    groups = {"a": 0, "b": 1, "c": 0, "d": 2, "e": 0}
    rows = [f"  - {{id: {id}, title: Do, completed: false, parallel_group: {n}}}\n" for id, n in groups.items()]
    state = after(begun(reading_of("tasks:\n" + "".join(rows))), answer(*({"id": id} for id in "bcde")))
    assert {task.id: task.depends_on for task in state.tasks if task.depends_on} == {"d": ("b",)}


def test_priorities_that_only_gave_the_sequence_do_not_hold_back_the_longest_chain():
    stories = [{"id": f"S{n}", "title": "Do", "priority": n, "passes": False} for n in (3, 2, 1)]
    state = begun(reading_of(json.dumps({"userStories": stories})))
    assert queued(state) == ["S1"]
    state = after(state, tasks.TaskStarted("S1"), answer({"id": "S2", "estimate": 5}, {"id": "S3", "estimate": 30}))
    assert picking.next_task(state).id == "S3"


def test_red_work_stays_within_its_test_first_run():
    text = (
        "# Tasks\n## Phase 1\n- [ ] T1 Set up\n## Phase 2\n- [ ] T2 Write failing tests for a\n- [ ] T3 Implement a\n"
        "## Phase 3\n- [ ] T4 Add b\n"
    )
    apart = after(begun(reading_of(text)), answer({"id": "T2"}, {"id": "T3"}, {"id": "T4", "dependsOn": ["T2"]}))
    assert "T2" in ancestors(apart, "T3")
    assert "T3" in ancestors(apart, "T4")
    assert apart.tasks["T2"].lands_with_next
    together = after(begun(reading_of(text)), answer({"id": "T2"}, {"id": "T3", "joinTo": "T2"}, {"id": "T4"}))
    assert not together.tasks["T2"].lands_with_next, "tests and their code together must end green"


@pytest.mark.parametrize(
    "ending", [[requests.SkipRequest(task_id="T2")], [tasks.TaskStarted("T2"), tasks.NoChangeNeeded("T2", "Is there.")]]
)
def test_joined_tasks_run_by_themselves_if_the_first_does_not_land(ending):
    state = after(begun(FOUR), JOINED, *ending)
    assert queued(state) == ["T1", "T3"]
    assert queued(after(state, *landing("T3"))) == ["T1", "T4"]


def test_a_task_that_is_reworded_after_its_agent_began_does_not_land_unheard():
    edit = requests.EditTaskRequest(task_id="T3", title="Add c, differently")
    started, *rest = landing("T2")
    state = after(begun(FOUR), JOINED, started, edit, *rest)
    assert [task.id for task in state.tasks.having(Landed)] == ["T2"]
    assert queued(state) == ["T1", "T3"]


def test_a_joined_task_can_be_skipped_only_until_its_agent_has_been_told_of_it():
    skip = requests.SkipRequest(task_id="T3")
    state = after(begun(FOUR), JOINED, skip, *landing("T2"))
    assert [task.id for task in state.tasks.having(Landed)] == ["T2", "T4"]
    with pytest.raises(LokiError, match="part of T2"):
        after(begun(FOUR), JOINED, tasks.TaskStarted("T2"), skip)


def test_a_group_whose_work_is_held_lands_whole_with_the_task_that_takes_it_over():
    state = after(begun(FOUR), answer({"id": "T2"}, {"id": "T3", "joinTo": "T2"}, {"id": "T4", "dependsOn": ["T3"]}))
    state = after(state, tasks.TaskStarted("T2"), tasks.WorkHeld("T2"))
    assert queued(state) == ["T1", "T4"]
    assert [task.id for task in after(state, *landing("T4")).tasks.having(Landed)] == ["T2", "T3", "T4"]


def test_an_edited_list_is_ordered_again():
    state = after(begun(FOUR), JOINED, *landing("T1"))
    state = after(state, taking(listed("Add a", "Add b", "Add c", "Add d", "Add e"), is_edit=True))
    assert [task.id for task in ordering.waiting(state)] == ["T3", "T4", "T5"]


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_answered_every_item_lands_once_and_after_what_it_states(seed):
    dice = random.Random(seed)
    ids = [f"T{number}" for number in range(1, 10)]
    stated = {id: dice.choice(ids[:place]) for place, id in enumerate(ids) if place and dice.random() < 0.3}
    state = begun(
        listed(*(f"Add {id.lower()}x" + (f" (depends on {stated[id]})" if id in stated else "") for id in ids))
    )
    entries = []
    for place, id in enumerate(ids[1:], 1):
        join_to = dice.choice([None, None, dice.choice(ids[:place])])
        entries.append({"id": id, "dependsOn": dice.sample(ids[:place], dice.randint(0, 1)), "joinTo": join_to})
    state = after(state, answer(*dice.sample(entries, dice.randint(6, 8))))

    landed_at = {}
    while task := picking.next_task(state):
        state = after(state, *landing(task.id))
        landed_at = {each.id: len(landed_at) for each in state.tasks.having(Landed)} | landed_at
    assert sorted(landed_at) == ids
    assert all(landed_at[needed] <= landed_at[id] for id, needed in stated.items())


def next_beside_a(*specs):
    file = TaskFile(tasks=[TaskSpec(id="a", title="A", files=["app.py"], estimate=5), *specs])
    state = after(begun(Reading(mode="import", summary="", text="", plan=file), jobs=2), tasks.TaskStarted("a"))
    return picking.next_task(state).id


def test_tasks_with_the_same_files_are_kept_apart_only_where_that_costs_little():
    same = TaskSpec(id="same", title="S", files=["app.py"], estimate=5)
    others = [TaskSpec(id=f"other-{n}", title="O", files=[f"{n}.py"], estimate=5) for n in range(4)]
    assert next_beside_a(same, *others) == "other-0"
    assert next_beside_a(same) == "same", "no worker is left idle"
    assert next_beside_a(same.model_copy(update={"estimate": 60}), *others) == "same", "all would wait for it"
    assert next_beside_a(same.model_copy(update={"priority": -1}), *others) == "same"
