"""`start --approve` and `approve`."""

import json

import pytest

from loki import LokiError
from tests.cli.terminal import Terminal
from tests.kit.project import WRITE_OWN_FILE

PLAN = {
    "assumptions": ["Dates are in UTC."],
    "requirements": [{"id": "R1", "text": "Loans can be exported.", "tasks": ["api"]}],
    "tasks": [
        {"id": "db", "title": "Store loans", "estimate": 10},
        {"id": "api", "title": "Serve loans", "estimate": 5, "dependsOn": ["db"], "check": "test -e api.txt"},
        {"id": "docs", "title": "Write docs", "estimate": 4},
    ],
}
REVISED = {**PLAN, "assumptions": [], "tasks": PLAN["tasks"][:2]}
START = ("start", "prd.md", "--approve", "--no-review")


@pytest.fixture
def planned(project):
    project.commit({"prd.md": "A library of loans."})
    project.agent(f"""if [ $name = planner ]; then
        if grep -q "No docs" "$PROMPT"; then echo '{json.dumps(REVISED)}'; else echo '{json.dumps(PLAN)}'; fi
        exit
    fi; {WRITE_OWN_FILE}""")
    return project


@pytest.mark.slow
def test_nothing_runs_until_the_plan_is_approved_and_a_note_has_it_made_again(planned):
    client = planned.client
    stopped = planned.loki(*START)
    assert stopped.returncode == 6
    for part in ("Loans can be exported.", "Dates are in UTC.", "db → api", "about 15m", "own estimates", "approve"):
        assert part in stopped.stdout
    assert planned.resume().session.exit_code == 6 and len(planned.prompts("planner")) == 1

    client.inject("No docs, please.")
    assert planned.resume().session.awaits_approval
    pending_plan = planned.loki("approve", "--dry-run", "--json").json
    assert ([task["id"] for task in pending_plan["tasks"]], pending_plan["assumptions"]) == (["db", "api"], [])
    assert planned.prompts("db") == []

    refused = planned.loki("approve", env={**planned.env, "LOKI_CUSTOM_COMMAND": "no-such-agent"})
    assert "no-such-agent" in refused.stderr and client.status().session.awaits_approval
    assert planned.loki("approve", "--json").json["status"] == "running"
    assert client.wait().session.exit_code == 0
    assert planned.statuses() == {"db": "completed", "api": "completed"}
    with pytest.raises(LokiError, match="no plan that waits"):
        client.approve()

    planned.run(["x"], approve=True, new=True)
    estimate = client.pending_plan().estimate
    assert estimate.seconds > 0 and "2 earlier tasks in this repository" in estimate.seconds_basis
    assert estimate.cost_usd is None


def test_a_narrow_terminal_shows_the_whole_of_a_check_that_is_to_be_approved(project):
    project.run([{"id": "a", "check": f"{'true && ' * 20}echo the-end"}], approve=True)
    with Terminal(project, "approve", "--dry-run") as terminal:
        terminal.shows("the-end")
        assert terminal.text.count("true") == 20


def test_on_a_terminal_the_plan_is_edited_corrected_and_approved_in_place(planned):
    editor = planned.folder / "editor.sh"
    editor.write_text("""if grep -q nowhere "$1"; then sed 's/nowhere/db/' "$1"; else
        sed -e 's/^  - db$/  - nowhere/' -e 's/Write docs/Write the manual/' -e 's/test -e api.txt/ls api.txt/' "$1"
    fi > "$1.new"; mv "$1.new" "$1"
    """)
    with Terminal(planned, *START, EDITOR=f"sh {editor}") as terminal:
        terminal.shows("Dates are in UTC.", "a approve")
        assert terminal.screen.title == "Loki needs you: the plan waits for approval" and terminal.bells == 1
        terminal.type("y\rane")
        terminal.shows("nowhere", "[e]dit it again")
        terminal.type("e\n")
        terminal.shows("Write the manual", "ls api.txt")
        terminal.type("a")
        terminal.shows("Start 3 tasks? Time: about 15m")
        assert planned.client.status().session.awaits_approval
        terminal.type("y")
        assert terminal.exit_code() == 0
    assert sorted(planned.landed()) == ["api", "db", "docs"]
    assert "Write the manual" in planned.prompts("docs")[0] and planned.client.task("api").depends_on == ["db"]


@pytest.mark.slow
def test_on_a_terminal_a_note_brings_a_new_plan_which_can_be_left_for_later(planned):
    with Terminal(planned, *START, size=(80, 12)) as terminal:
        terminal.shows("a approve")
        terminal.type("nNo docs, please.\r")
        terminal.shows("a plan of 2 tasks", "Your notes", "more lines")
        terminal.type("\x1b[F")
        terminal.shows("Cost", "lines above")
        terminal.type("q")
        assert terminal.exit_code() == 6 and terminal.is_restored and "loki approve" in terminal.text
    assert planned.client.status().session.awaits_approval


@pytest.mark.slow
def test_a_plan_on_the_screen_follows_what_is_done_from_another_terminal(planned):
    client = planned.client
    with Terminal(planned, *START) as terminal:
        terminal.shows("a approve")
        terminal.type("a")
        terminal.shows("Start 3 tasks?")
        client.edit_plan(client.plan_text().replace("Write docs", "Write the manual"))
        terminal.shows("Write the manual", "have just changed")
        terminal.type("y")
        terminal.read_until(lambda: terminal.has_read_all)
        client.approve()
        assert terminal.exit_code() == 0 and "3 of 3 tasks landed" in terminal.text


@pytest.mark.slow
def test_an_unchanged_plan_survives_its_edit_and_a_users_list_is_not_replanned(project):
    tasks = [{"id": "a", "priority": 3, "landsWithNext": True, "provider": "custom"}, {"id": "b", "dependsOn": ["a"]}]
    project.run(tasks, approve=True, checks=["true"])
    client = project.client
    before = client.plan_text()
    assert "changed nothing" in client.edit_plan(before).message and client.plan_text() == before
    assert "landsWithNext" in before and "checks" not in before
    client.inject("Mind the walrus.")
    assert project.resume().session.exit_code == 6 and project.prompts("planner") == []
    client.approve()
    assert client.wait().session.exit_code == 0 and "Mind the walrus." in project.prompts("a")[0]


def test_a_list_that_implies_its_order_is_ordered_before_it_is_shown(project):
    project.commit({"todo.md": "".join(f"- [ ] Add page {name}\n" for name in "abcdef")})
    order = {"tasks": [{"id": str(number), "dependsOn": []} for number in range(2, 7)]}
    project.agent(f"[ $name = planner ] && echo '{json.dumps(order)}'")
    assert project.loki("start", "todo.md", "--approve").returncode == 6
    assert [task.depends_on for task in project.client.pending_plan().tasks] == [[]] * 6
