"""The planner and the reviewer: agents whose answers are validated."""

import json

import pytest

from loki.contract.requests import LocalOptions
from loki.core.answers import Plan
from loki.supervisor.agents.structured import parse
from tests.kit.project import WRITE_OWN_FILE, reviewer, until

PLAN = {"requirements": [{"id": "R1", "text": "Has an export.", "tasks": ["a"]}], "tasks": [{"id": "a", "title": "A"}]}
PLANNER = f"[ $name = planner ] && {{ echo '{json.dumps(PLAN)}'; exit; }}"


def build(project, **options):
    project.write({"PRD.md": "An app with an export."})
    project.client.start(options=LocalOptions(**options))
    return project.client.wait().session


@pytest.mark.parametrize(
    "text",
    ["{}", "Here it is:\n```json\n{}\n```\nGood luck {{!", 'Like {{"id": 1}}, but whole: {}', '{{"tasks": [ oops {}'],
)
def test_an_answer_is_found_among_chatter(text):
    assert parse(text.format(json.dumps(PLAN, indent=1)), Plan).tasks[0].id == "a"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("tasks", "reason"),
    [
        ([], "no tasks"),
        ([{"id": "a", "title": "A"}] * 2, "used twice"),
        ([{"id": "a", "title": "A", "dependsOn": ["z"]}], "not a task"),
        ([{"id": "a"}], "`tasks[0].title` is missing"),
    ],
)
def test_an_invalid_plan_goes_back_twice_with_the_reason(project, tasks, reason):
    project.agent(f"echo '{json.dumps({'tasks': tasks})}'")
    session = build(project)
    assert (session.exit_code, session.task_count) == (1, 0) and reason in session.reason
    assert [reason in prompt for prompt in project.prompts("planner")] == [False, True, True]


def test_a_gap_becomes_a_task_and_the_report_has_the_proof(project):
    project.agent(f"{PLANNER}; {reviewer('test -e gap-1.txt')}; {WRITE_OWN_FILE}")
    assert build(project).exit_code == 0
    assert project.landed() == ["a", "gap-1"] and "Has an export." in project.prompts("gap-1")[0]
    report = project.client.report()
    assert [(each.id, each.met, each.tasks) for each in report.requirements] == [("R1", True, ["a", "gap-1"])]
    assert "An app with an export." in project.prompts("reviewer")[0]


@pytest.mark.slow
def test_a_gap_that_remains_after_two_rounds_fails_the_session(project):
    project.agent(f"{PLANNER}; {reviewer('false')}; {WRITE_OWN_FILE}")
    session = build(project, merge=True)
    assert session.exit_code == 1 and "R1 (Has an export.)" in session.reason
    assert project.landed() == ["a", "gap-1", "gap-2"] and not (project.root / "a.txt").exists()
    assert project.resume(review=False).session.exit_code == 0
    assert any("R1 is not met" in line for line in project.client.report().unproved)


@pytest.mark.exhaustive
@pytest.mark.parametrize("reply", ["Looks good to me!", '{"requirements": []}'])
def test_a_reviewer_with_no_valid_answer_is_no_pass(project, reply):
    project.agent(f"[ $name = reviewer ] && {{ echo '{reply}'; exit; }}; {WRITE_OWN_FILE}")
    session = project.run(["a"], review=True).session
    assert session.exit_code == 1 and "no valid answer" in session.reason


def test_the_reviewer_sees_skips_weakened_tests_and_a_note_that_came_after_the_last_landing(project):
    project.commit({"test_x.py": "def test_x(): pass\n"})
    project.agent(f"""
        [ $name.$TURN = reviewer.1 ] && {{ mark reviewing; await go; }}; {reviewer("true")}
        case $name in a) rm -f test_x.py;; b) echo 'NO CHANGE NEEDED: all there';; esac""")
    project.start(["a", "b"], review=True, checks=[])
    project.marked("reviewing")
    note = project.client.inject("keep it small").note
    project.mark("go")
    assert project.client.wait().notes[0].receipts == {"(reviewer)": "delivered"}
    last = project.prompts("reviewer")[-1]
    assert "all there" in last and "deletes tests" in last and "keep it small" in last
    assert {each.id: each.met for each in project.client.report().requirements} == dict.fromkeys(
        ["a", "b", note.id, "change-a"], True
    )


@pytest.mark.slow
def test_a_note_in_a_pause_after_the_review_is_heard_before_delivery(project):
    project.agent(f"[ $name = reviewer ] && mark reviewing && await go\n{reviewer('true')}\n{WRITE_OWN_FILE}")
    project.start(["a"], review=True, merge=True)
    project.marked("reviewing")
    project.client.pause(drain=True)
    project.mark("go")
    until(lambda: str(project.client.status().phases[3].status) == "completed")
    project.client.inject("never store passwords in clear")
    project.client.resume()
    status = project.client.wait()
    assert status.notes[0].receipts, (status.session.status, project.client.report().unproved)


@pytest.mark.slow
def test_a_prompt_during_the_review_is_built_once(project):
    met = "{ ! grep -q '^- prompt-1:' $PROMPT || test -e prompt-1.txt; }"
    project.agent(f"[ $name = reviewer ] && mark reviewing && await go\n{reviewer(met)}\n{WRITE_OWN_FILE}")
    project.start(["a"], review=True)
    project.marked("reviewing")
    project.client.prompt("add CSV export")
    project.mark("go")
    project.client.wait()
    assert project.landed() == ["a", "prompt-1"]
