"""The registry says of the Client only what is true."""

import inspect
from collections.abc import Iterator
from typing import get_args, get_type_hints

import pytest

from loki import Client
from loki.contract import conversation, events, pending_plan, plan, replies, report, requests
from loki.contract.errors import EXITS, ErrorCode
from loki.contract.event_types import EventType
from loki.contract.http import STATUSES, EventFilter, SessionView
from loki.contract.operations import OPERATIONS

NOT_OVER_HTTP = {"edit_plan", "plan_text", "attach", "shell", "in_play", "changes", "plan", "init", "watch", "patch"}
NOT_IN_REQUESTS = {"sandbox", "on_event", "spec", "check", "everywhere", "cluster"}


@pytest.mark.parametrize("operation", [each for each in OPERATIONS if each.name != "view"], ids=lambda each: each.name)
def test_an_operation_matches_its_method(operation):
    method, fields = getattr(Client, operation.name), operation.params.model_fields
    keywords = dict(list(inspect.signature(method).parameters.items())[1:])
    left_out = NOT_IN_REQUESTS | ({"follow"} if operation.name == "logs" else set())
    assert set(fields) == set(keywords) - left_out
    assert all(fields[name].is_required() for name, each in keywords.items() if each.default is each.empty)
    assert set(operation.path_fields) <= {field.alias for field in fields.values()}

    names = {
        k: v
        for each in (conversation, events, pending_plan, plan, replies, report, requests)
        for k, v in vars(each).items()
    }
    returned = get_type_hints(method, localns=names, include_extras=True)["return"]
    if operation.name in ("prompt", "reset"):
        assert operation.result is SessionView
    elif operation.name in ("events", "logs"):
        assert returned == Iterator[operation.result if operation.streams else get_args(operation.result)[0]]
    else:
        assert returned == operation.result


def test_every_method_is_an_operation_or_is_known_to_be_local():
    methods = {name for name, each in inspect.getmembers(Client) if inspect.isfunction(each) and name[0] != "_"}
    assert methods - NOT_OVER_HTTP == {each.name for each in OPERATIONS} - {"view"}


def test_every_error_code_has_an_exit_code_and_a_status():
    assert set(EXITS) == set(STATUSES) == set(ErrorCode)


def test_every_event_type_and_noun_is_a_filter():
    types = set(get_args(EventType))
    assert set(get_args(EventFilter)) == types | {each.partition(":")[0] for each in types}
