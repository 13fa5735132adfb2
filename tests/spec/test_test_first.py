"""Which tasks may pass red work on, and along which dependencies."""

import pytest

from tests.spec.reading import graph, tasks


def flagged(content):
    return [id for id, task in tasks(content).items() if task.lands_with_next]


def test_a_story_lands_with_its_last_implementation_task():
    text = """
        # Tasks
        ## Story 1
        ### Tests for Story 1
        - [ ] T01 [P] Contract of add
        - [ ] T02 [P] Contract of remove
        ### Implementation for Story 1
        - [ ] T03 [P] Add
        - [ ] T04 [P] Remove
        - [x] T05 Wire up
        ## Story 2
        - [ ] T06 Search
        - [ ] T07 Sort
        """
    assert flagged(text) == ["T01", "T02", "T03"]
    assert graph(text) == {"T01": "", "T02": "", "T03": "T01 T02", "T04": "T01 T02 T03", "T06": "T03 T04", "T07": "T06"}


def test_a_phase_of_tests_waits_for_every_phase_up_to_the_polish():
    phases = ["Setup", "Tests First (TDD)", "Core Implementation (ONLY after tests are failing)", "Wiring", "Polish"]
    text = "# Tasks\n" + "".join(f"## {name}\n- [ ] T0{n} Item\n" for n, name in enumerate(phases))
    assert flagged(text) == ["T01", "T02"]


@pytest.mark.parametrize(
    ("titles", "expected"),
    [
        (["Scaffold", "Write a failing test for add", "Add it"], ["2"]),
        (["Scaffold", "Write tests for add", "Implement add"], ["2"]),
        (["Tests for add (they must fail)", "Verify the tests fail", "Make the tests pass"], ["1", "2"]),
        (["编写失败的测试", "实现加法"], ["1"]),
        (["Implement add", "Write tests for add", "Update the readme"], []),
        (["Implement add", "Write a failing test"], []),
        (["Write a failing test", *["Step"] * 9], ["1", "2", "3", "4", "5"]),
    ],
)
def test_a_plain_list(titles, expected):
    assert flagged("".join(f"- [ ] {title}\n" for title in titles)) == expected


def test_with_stated_dependencies_no_task_outside_the_group_is_handed_red_work():
    titles = {"t": "Write failing tests", "a": "Add", "b": "Remove", "docs": "Describe add", "logo": "Logo"}
    needs = {"a": ["t"], "b": ["t"], "docs": ["a"]}
    file = {"tasks": [{"id": id, "title": title, "dependencies": needs.get(id, [])} for id, title in titles.items()]}
    assert flagged(file) == ["t", "a"]
    assert graph(file) == {"t": "", "a": "t", "b": "a t", "docs": "a b", "logo": ""}
