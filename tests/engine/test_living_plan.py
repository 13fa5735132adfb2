"""Workers can say what is wrong, the planner mends the plan, and a note reaches work that has landed."""

import json

import pytest

from loki.contract.requests import LocalOptions
from loki.supervisor.tasks import closing
from tests.kit.project import WRITE_OWN_FILE, reviewer, until


def task(id, **more):
    return {"id": id, "title": f"Do {id}", **more}


def plans(project, *answers):
    """For an agent script: the planner gives these answers in turn, and then the last one again."""
    for turn, answer in enumerate(answers, 1):
        for name in (f"plan.{turn}", "plan.last"):
            (project.scratch / name).write_text(json.dumps({"tasks": answer} if isinstance(answer, list) else answer))
    return '[ $name = planner ] && { cat "$SCRATCH/plan.$TURN" 2>/dev/null || cat "$SCRATCH/plan.last"; exit; }'


def build(project, **options):
    project.write({"prd.md": "An app."})
    project.client.start(options=LocalOptions(**{"review": False, **options}))
    return project.client.wait().session


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Done.\n**NEEDS:** a table\nNEEDS: an index", {"hand_over": "Done.", "needs": ("a table", "an index")}),
        ("Half.\n\nNOT DONE:\n- export\n- import", {"hand_over": "Half.", "not_done": "- export - import"}),
        ("Done.\nNEEDS: none\nNOT DONE: nothing.", {"hand_over": "Done."}),
        ("It prints\nQUESTION: why\nwhen asked.", {"hand_over": "It prints\nQUESTION: why\nwhen asked."}),
        ("CHECK IS WRONG: a typo", {"dispute": "a typo"}),
    ],
)
def test_closing_lines(message, expected):
    assert closing.read(message) == closing.Closing(**expected)


def test_work_that_is_not_done_does_not_land_and_goes_on_with_both_messages_kept(project):
    project.agent("""
        [ $TURN = 1 ] && { touch half; echo 'The API is in half.'; echo 'NOT DONE: the export'; exit; }
        touch rest; echo 'Added the export.'""")
    assert project.run(["a", {"id": "b", "dependsOn": ["a"]}], attempts=2).tasks.completed
    assert [each.outcome for each in project.client.task("a").history] == ["not-done", "landed"]
    assert "the export" in project.prompts("a")[1] and "- b: Do b" in project.prompts("a")[0]
    body = project.git("log", "-1", "--format=%b", project.client.task("a").commit)
    for text in (body, project.prompts("b")[0]):
        assert "The API is in half." in text and "Added the export." in text


def test_the_planner_splits_a_task_before_it_fails_and_its_dependents_wait_for_the_parts(project):
    later = task("later", dependsOn=["big"])
    planner = plans(project, [task("big"), later], [task("one"), task("two", dependsOn=["one"])])
    project.agent(f"{planner}; [ $name = big ] && {{ echo 'NOT DONE: it is too much'; exit; }}; {WRITE_OWN_FILE}")
    assert build(project, attempts=1).exit_code == 0
    assert project.landed() == ["one", "two", "later"]
    assert "it is too much" in project.prompts("planner")[1]
    assert "added one, two; changed nothing; dropped big" in project.loki("report").stdout.replace("\n  ", " ")


def test_the_planner_cannot_drop_or_reword_the_users_task_or_replace_their_check(project):
    planner = plans(project, [task("a", title="Do less", check="true"), task("first")], [task("second")])
    project.agent(f"{planner}; {WRITE_OWN_FILE}")
    assert project.run([{"id": "a", "check": "test -e second.txt"}], attempts=1).session.exit_code == 1
    failed = project.client.task("a")
    assert (failed.status, failed.title, failed.check) == ("failed", "Do a", "test -e second.txt")
    assert len(project.prompts("planner")) == 1


@pytest.mark.exhaustive
@pytest.mark.parametrize("answer", [[task("a", check="false")], "no plan"])
def test_if_mending_fails_or_changes_nothing_the_task_fails_with_its_agents_last_words(project, answer):
    project.agent(f"{plans(project, [task('a', check='false')], answer)}; touch a; echo 'The database is down.'")
    session = build(project, attempts=1)
    assert session.exit_code == 1 and "`false` failed" in session.reason
    [event] = project.client.events(types=["task:failed"])
    for text in (session.reason, project.client.task("a").error, event.data.message):
        assert "The database is down." in text
    assert "The plan stays as it was." in project.client.report().plan_changes[0]


def test_missing_work_is_added_and_what_may_need_it_waits(project):
    first = [task("a"), task("b", dependsOn=["a"])]
    planner = plans(project, first, [task("a"), task("table"), task("b", dependsOn=["a", "table"])])
    project.agent(f"{planner}; {WRITE_OWN_FILE}; [ $name != a ] || echo 'NEEDS: a table of users'")
    assert build(project).exit_code == 0
    assert project.landed() == ["a", "table", "b"] and "a table of users" in project.prompts("planner")[1]


def test_mending_is_bounded_and_what_is_left_is_reported(project):
    answer = """echo '{"tasks": [{"id": "t'$TURN'", "title": "More"}]}'"""
    project.agent(f"[ $name = planner ] && {{ {answer}; exit; }}; {WRITE_OWN_FILE}; echo 'NEEDS: ever more'")
    assert project.run(["a"]).session.exit_code == 0
    assert len(project.prompts("planner")) == 5
    assert "The agent of t5 has found work that no task covers: ever more" in project.client.report().unproved


def test_the_planner_replaces_a_wrong_check_of_its_own_at_once(project):
    planner = plans(project, [task("a", check="test -e a.tx")], [task("a", check="test -e a.txt")])
    project.agent(f"{planner}; {WRITE_OWN_FILE}; [ $TURN != 1 ] || echo 'CHECK IS WRONG: a typo'")
    assert build(project).exit_code == 0
    assert (project.client.task("a").check, project.client.task("a").attempts) == ("test -e a.txt", 2)


def test_a_users_check_goes_to_the_user(project):
    project.agent(f"{WRITE_OWN_FILE}; echo 'CHECK IS WRONG: a typo'")
    session = project.run([{"id": "a", "check": "test -e a.tx"}, {"id": "b", "check": "test -e b.txt"}]).session
    assert session.exit_code == 6 and "a typo" in session.reason and "loki retry a --check" in session.reason
    assert project.landed() == ["b"] and not project.prompts("planner")
    project.client.retry("a", check="test -e a.txt")
    assert project.resume().session.exit_code == 0 and len(project.prompts("a")) == 1


def test_a_check_that_passes_before_the_work_still_gates_and_is_no_proof(project):
    project.agent(f"[ $name.$TURN = idle.1 ] && rm main.py || git checkout -q main.py; {WRITE_OWN_FILE}")
    project.run([{"id": "idle", "check": "test -e main.py"}, {"id": "real", "check": "./not-there || ls real.txt"}])
    tasks = [(each.status, each.attempts, each.check_passed_before) for each in project.client.tasks()]
    assert tasks == [("completed", 2, True), ("completed", 1, False)]
    report = project.loki("report").stdout
    assert "The check of idle passed before the work too" in report and "passed as idle landed" not in report


@pytest.mark.slow
def test_the_planner_can_try_things_ask_and_assume(project):
    plan = {"tasks": [task("a")], "assumptions": ["Dates are UTC."], "startCheck": "test -e a.txt"}
    planner = plans(project, {"questions": ["Web or CLI?"]}, plan)
    project.agent(f"[ $name != planner ] || touch tried || exit 1; {planner}; {WRITE_OWN_FILE}")
    session = build(project)
    assert (session.exit_code, session.task_count) == (6, 0) and "Web or CLI?" in session.reason
    assert project.resume().session.exit_code == 6 and len(project.prompts("planner")) == 1
    project.client.inject("A CLI")
    done = project.loki("resume")
    assert done.returncode == 0 and "Dates are UTC." in done.stdout
    assert "Q: Web or CLI?\n  A: A CLI" in project.prompts("planner")[1]
    assert "tried" not in project.files()
    assert [(each.command, each.passed) for each in project.client.status().checks] == [("test -e a.txt", True)]


def test_a_requirement_with_no_task_goes_back(project):
    requirements = [
        {"id": "R1", "text": "Exports.", "tasks": ["ghost"]},
        {"id": "R2", "text": "Runs.", "kind": "keeps"},
    ]
    project.agent(plans(project, {"requirements": requirements, "tasks": [task("a")]}))
    assert build(project).reason.endswith("no task of the plan is named as building R1")


@pytest.mark.exhaustive
@pytest.mark.parametrize("about", [None, "a"])
def test_a_note_on_landed_work_becomes_one_task_at_once_and_no_old_check_undoes_it(project, about):
    project.agent(f"""{reviewer("true")}
        case $name in a) touch old;; apply-1) mv old new;; b) await go; touch b;; *) mv new old;; esac""")
    project.start([{"id": "a", "check": "test -e old"}, "b"], review=True)
    until(lambda: project.statuses()["a"] == "completed")
    project.client.inject("Rename old to new", task_id=about)
    until(lambda: project.statuses().get("apply-1") == "completed")
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert project.landed() == ["a", "apply-1", "b"] and "new" in project.files()
    assert "- old-check-a: The check of a, `test -e old`, fails" in project.prompts("reviewer")[0]
