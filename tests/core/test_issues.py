"""Which issues a result settles."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from loki.contract.status import Provider, Standing
from loki.core import issues, state
from loki.core.requirement import Judgement, RequirementRecord

STANDINGS = {
    "1": Standing.PROVED,
    "2": Standing.ACCEPTED,
    "3": Standing.MANUAL,
    "4": Standing.PROVED,
    "4-1": Standing.MANUAL,
}


def reviewed(is_imported):
    moment = datetime(2026, 1, 1, tzinfo=UTC)
    source = state.Source("", open_issues=(1, 2, 3, 4, 5), is_imported=is_imported)
    return state.State(
        session=state.SessionRecord("s", None, "/app", "/app/.git", "loki/s", moment, moment),
        run=state.RunRecord(Provider.CUSTOM),
        base="a",
        tip="b",
        plan=state.Planning(source),
        testing=state.Testing(commit="b", reviewed=True),
        requirements=tuple(RequirementRecord(id, "", judgement=Judgement(each)) for id, each in STANDINGS.items()),
    )


@pytest.mark.parametrize(("is_imported", "settled"), [(True, [1, 2]), (False, [])])
def test_an_issue_is_settled_only_with_all_that_may_belong_to_it(is_imported, settled):
    assert issues.proved(reviewed(is_imported)) == settled


def test_a_verdict_on_an_earlier_result_settles_nothing():
    assert issues.proved(replace(reviewed(True), tip="c")) == []
