"""Whatever the input, a reader gives a graph that can run or a clear refusal."""

import json
from graphlib import CycleError, TopologicalSorter

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loki import LokiError
from loki.contract.plan import Reading
from loki.operations.plan_file import dump
from tests.spec.reading import read

quick = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

IDS = st.sampled_from(["T01", "T02", "T03", "T04", "T05", "1", "1.1", "2"])
WORDS = st.sampled_from(["Write failing tests", "Implement it", "Edit a.py", "no", "a: b\n c ", "\x85", "\x1b[m", ""])
SCRAPS = st.lists(
    IDS | WORDS | st.text(max_size=2) | st.sampled_from([*"\n\n\t-*[]{}:&#>'\"", "- [ ] ", "\n- [x] ", "```", "tasks:"])
).map("".join)
KEYS = st.sampled_from(
    "tasks userStories master id title description dependsOn dependencies status passes completed priority "  # noqa: SIM905
    "parallel_group subtasks spec checks requirements version check".split()
)
VALUES = st.recursive(
    IDS | WORDS | st.none() | st.booleans() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
ROWS = st.lists(st.tuples(st.sampled_from("   x"), st.booleans(), WORDS, st.integers(0, 30)), min_size=1, max_size=9)


def check(data, name, mode=None):
    try:
        reading = read(data, name, mode=mode)
    except LokiError as error:
        assert error.exit_code == 2 and error.cause.startswith(name)
        return None
    assert Reading.model_validate_json(reading.model_dump_json()) == reading
    if not reading.plan:
        return None
    tasks = {task.id: task for task in reading.plan.tasks}
    assert len(tasks) == len(reading.plan.tasks) and all(tasks)
    assert set(TopologicalSorter({id: task.depends_on for id, task in tasks.items()}).static_order()) == set(tasks)
    assert all("\n" not in task.title for task in tasks.values())
    assert read(dump(reading.plan, as_json=False).encode(), "t.yaml").plan.tasks == reading.plan.tasks
    return tasks


@quick
@given(SCRAPS.map(str.encode) | st.binary(), st.sampled_from(["t.md", "t.yaml", "t.json"]))
def test_any_bytes(data, name):
    check(data, name)
    check(data, name, "import")


@quick
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=3), max_size=3), st.dictionaries(KEYS, VALUES, max_size=1))
def test_any_data(entries, around):
    for data in ({"tasks": [{"title": "a", **each} for each in entries], **around}, entries, around):
        check(json.dumps(data).encode(), "t.json")
        check(yaml.safe_dump(data).encode(), "t.yaml")


@quick
@given(ROWS)
def test_any_list_keeps_its_open_items_and_closes_each_test_first_group(rows):
    lines, entries = [], []
    for n, (state, parallel, words, other) in enumerate(rows):
        needs, title = [f"T{other:02}"] * (other < len(rows) and other != n), f"{words[:19].partition(':')[0]} it"
        lines += ["## Phase"] * (other % 5 == 0)
        lines += [f"- [{state}] T{n:02} {'[P] ' * parallel}{title}", *(f"  - Depends on: {id}" for id in needs)]
        entries.append({"id": f"T{n:02}", "title": title, "dependencies": needs, "completed": state == "x"})
    for data, name in (("\n".join(lines), "tasks.md"), (json.dumps({"tasks": entries}), "t.json")):
        if (tasks := check(data.encode(), name)) is None:
            with pytest.raises(CycleError):  # the only reason to refuse such a list
                TopologicalSorter({each["id"]: each["dependencies"] for each in entries}).prepare()
            continue
        assert list(tasks) == [each["id"] for each in entries if not each["completed"]]
        for each in entries:
            assert each["completed"] or set(each["dependencies"]) & set(tasks) <= set(tasks[each["id"]].depends_on)
        needed = {id for task in tasks.values() for id in task.depends_on}
        assert {id for id, task in tasks.items() if task.lands_with_next} <= needed
