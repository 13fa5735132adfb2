import random

import pytest

from loki.contract.base import now
from loki.core.ranking import Ranking
from loki.core.task import TaskRecord


@pytest.mark.parametrize("seed", range(20))
def test_no_task_goes_before_its_dependencies_and_the_chain_is_the_longest(seed):
    dice = random.Random(seed)
    specs, ends = [], {}
    for n in range(30):
        needs, estimate = [str(each) for each in range(n) if dice.random() < 0.1], dice.randint(1, 9)
        specs.append(
            TaskRecord(str(n), "t", now(), depends_on=tuple(needs), priority=dice.randint(0, 2), estimate=estimate)
        )
        ends[str(n)] = estimate + max((ends[id] for id in needs), default=0)
    order = Ranking(dice.sample(specs, len(specs)))
    place = {id: n for n, id in enumerate(order.one_by_one())}
    assert all(place[id] < place[spec.id] for spec in specs for id in spec.depends_on)
    assert sum(specs[int(id)].estimate for id in order.longest_chain()) == max(ends.values())
