"""An answer that ends too early is never mistaken for one that lacks a field."""

import json

import pytest

from loki.core.answers import Plan
from loki.supervisor.agents.structured import parse

PLAN = {"tasks": [{"id": "a", "title": "\u00e9 {x}", "estimate": 1.5, "check": None}, {"id": "b", "title": "b"}]}


@pytest.mark.parametrize("indent", [None, 2])
def test_every_beginning_of_a_plan_is_reported_as_cut_off(indent):
    whole = json.dumps(PLAN, indent=indent)
    for end in range(whole.index('"') + 1, len(whole)):
        assert "cut off" in parse(f"Here it is:\n```json\n{whole[:end]}", Plan), whole[:end]
    assert isinstance(parse(whole, Plan), Plan)


def test_a_whole_answer_beside_a_cut_one_counts():
    whole = json.dumps(PLAN)
    assert isinstance(parse(f"{whole}\n{whole[:30]}", Plan), Plan)
    assert isinstance(parse(f"{whole[:30]}\n{whole}", Plan), Plan)
