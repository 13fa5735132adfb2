"""Any sequence of commands and results keeps the promises."""

from collections import Counter

import pytest
from pydantic import TypeAdapter

from loki.contract import graph
from loki.contract.errors import LokiError
from loki.contract.requests import Steering
from loki.contract.status import SessionStatus, Standing
from loki.core import public, queries, report, reviewing
from loki.core.commands import session, tasks
from loki.core.effects import Event, Forget, Remember
from loki.core.life import Ended
from loki.core.rules import apply
from loki.core.rules.draft import IllegalMove
from loki.core.state import State
from loki.core.task import TASK_MOVES, Blocked, Failed, Held, Landed, Queued, Running, Waiting
from tests.core.simulation import World, new_state

STORED = TypeAdapter(State)
SEEDS = range(60)


def play(seed, rounds=80):
    """Yields each command that was carried out, between the states before and after it."""
    world = World(seed)
    state = new_state()
    commands = world.opening()
    for _ in range(rounds):
        for command in commands:
            try:
                after, effects, _ = apply(state, command, world.tick())
            except LokiError:
                assert isinstance(command, Steering), "only a user's request is ever refused"
                break
            except IllegalMove:
                assert not isinstance(command, Steering), "no request of the user's can trip the core"
                break
            yield state, command, after, effects
            state = after
        commands = world.next_commands(state)


def needed(state, task):
    holders = [state.tasks.holder(id) for id in task.depends_on]
    return [holder for holder in holders if holder.id != task.id]


def the_queue_is_true(state):
    assert graph.problem([(task.id, task.depends_on) for task in state.tasks]) is None
    for task in state.tasks:
        needs = needed(state, task)
        is_blocked = any(isinstance(each.state, Failed | Blocked) for each in needs)
        is_ready = all(each.is_settled or isinstance(each.state, Held) for each in needs)
        if task.joined_to:
            assert not state.tasks.holder(task.id).is_settled
            assert type(task.state) is (Blocked if is_blocked else Waiting)
        elif isinstance(task.state, Waiting | Queued | Blocked):
            assert type(task.state) is (Blocked if is_blocked else Queued if is_ready else Waiting)
        if isinstance(task.state, Blocked):
            assert isinstance(state.tasks[task.state.by].state, Failed)
        if task.carrier:
            assert not state.tasks[task.carrier].is_settled, "held work is never stranded"


def an_end_is_true(state):
    if not isinstance(state.life, Ended):
        return
    shown = public.session(state)
    assert not state.tasks.having(Running)
    assert all(span.end for each in (state.session, *state.tasks) for span in each.spans)
    assert (shown.exit_code == 0) == (shown.status is SessionStatus.COMPLETED)
    assert shown.exit_code == 0 or (shown.reason and shown.next_step)


def a_step_is_true(before, command, after, effects):
    assert {task.id for task in before.tasks} <= {task.id for task in after.tasks}, "no task is ever lost"
    if not isinstance(command, session.BranchRead):
        for task in before.tasks.having(Landed):
            assert after.tasks[task.id].state.commit == task.state.commit, "only git can take a landing back"
    if isinstance(command, tasks.TaskStarted):
        assert before.status is SessionStatus.RUNNING
    if isinstance(command, tasks.TaskLanded):
        assert not queries.undelivered(before, command.task_id), "guidance binds"
        assert after.tip == command.commit
    if after.status is SessionStatus.COMPLETED and before.status is not SessionStatus.COMPLETED:
        assert after.testing.commit == after.tip
        assert all(task.is_settled for task in after.tasks)
        assert not reviewing.unsettled(after)
        assert all(item.proof for item in after.requirements if item.standing is Standing.PROVED)
    if not any(isinstance(effect, Forget) for effect in effects):
        stored = [effect for effect in effects if isinstance(effect, Remember) and effect.kind == "guidance"]
        assert len(after.notes) == len(before.notes) + len(stored), "a note is in the conversation and the state"
    assert all("\n" not in effect.message for effect in effects if isinstance(effect, Event))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_step_keeps_the_promises(seed):
    history = []
    for before, command, after, effects in play(seed):
        the_queue_is_true(after)
        an_end_is_true(after)
        a_step_is_true(before, command, after, effects)
        if len(history) < 40:
            history.append((after, STORED.dump_json(after)))
    assert STORED.validate_json(STORED.dump_json(after)) == after
    assert report.build(after, after.session.updated_at, is_merged=False).status.tasks.total == len(after.tasks)
    assert all(STORED.dump_json(state) == stored for state, stored in history), "no state changes in place"


def test_the_simulation_reaches_every_state_and_completes_sessions():
    seen = Counter()
    for seed in SEEDS[:25]:
        for _, _, after, _ in play(seed):
            seen.update({type(task.state) for task in after.tasks} | {after.status})
    assert set(TASK_MOVES) <= set(seen)
    assert seen[SessionStatus.COMPLETED] > 10


def test_a_move_that_the_table_lacks_raises():
    world = World(1)
    state = new_state()
    for command in world.opening():
        state = apply(state, command, world.tick()).state
    queued = state.tasks.next_ready()
    with pytest.raises(IllegalMove, match="queued, not running"):
        apply(state, tasks.TaskLanded(queued.id, "commit"), world.tick())
    with pytest.raises(IllegalMove, match="cannot go from queued to held"):
        apply(state, tasks.WorkHeld(queued.id), world.tick())
