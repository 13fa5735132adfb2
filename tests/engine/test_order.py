import random

import pytest

from loki.contract.plan import TaskSpec
from loki.contract.status import SESSION_MOVES, TASK_MOVES, IllegalMove, SessionStatus, TaskStatus, move
from loki.engine.records.facts import record_of
from loki.engine.records.order import Order


@pytest.mark.parametrize("seed", range(20))
def test_no_task_goes_before_its_dependencies_and_the_chain_is_the_longest(seed):
    dice = random.Random(seed)
    specs, ends = [], {}
    for n in range(30):
        needs, estimate = [str(each) for each in range(n) if dice.random() < 0.1], dice.randint(1, 9)
        specs.append(TaskSpec(id=str(n), title="t", depends_on=needs, priority=dice.randint(0, 2), estimate=estimate))
        ends[str(n)] = estimate + max((ends[id] for id in needs), default=0)
    order = Order([record_of(spec, "", str) for spec in dice.sample(specs, len(specs))])
    place = {id: n for n, id in enumerate(order.one_by_one())}
    assert all(place[id] < place[spec.id] for spec in specs for id in spec.depends_on)
    assert sum(specs[int(id)].estimate for id in order.longest_chain()) == max(ends.values())


def test_a_status_moves_only_along_its_table():
    assert move(TASK_MOVES, TaskStatus.QUEUED, "start") is TaskStatus.RUNNING
    with pytest.raises(IllegalMove):
        move(TASK_MOVES, TaskStatus.FAILED, "land")
    # A supervisor can die in any status that it holds.
    assert all("fail" in SESSION_MOVES[status] for status in SessionStatus if not status.ended)
