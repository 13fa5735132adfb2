"""What the user changes by hand in the worktree of a task that has not landed is what the task goes on from."""

import re
from pathlib import Path

import pytest

from tests.kit import stored
from tests.kit.project import wait_for


def worktree_of(project, task):
    return Path(re.findall(r"Its files are in (.+)\. It goes on", "\n".join(project.client.logs(task)))[-1])


def edit_by_hand(project, task):
    folder = worktree_of(project, task)
    with open(folder / task, "a") as file:
        file.write("by hand\n")
    (folder / f"{task}.new").write_text("new\n")


@pytest.mark.slow
def test_a_failed_an_asking_and_a_stopped_task(project):
    project.agent("""[ -e $name ] || echo work > $name
        case $name.$TURN in asks.1) echo 'QUESTION: Which?';; working.1) mark working; await never;; esac""")
    tasks = [
        {"id": "fails", "check": "touch leftover; grep -q hand fails"},
        "asks",
        "working",
        {"id": "checking", "check": f'ls checking || exit; touch leftover "$SCRATCH/checking"; {wait_for("go")}'},
    ]
    project.start(tasks[:2], attempts=1)
    project.client.wait()
    assert project.statuses() == {"fails": "failed", "asks": "pending"}
    for task in ("fails", "asks"):
        edit_by_hand(project, task)
    project.client.inject("That one", task_id="asks")
    assert project.resume().session.exit_code == 0
    assert "by hand since your last turn: fails, fails.new" in project.prompts("fails")[1]
    project.client.merge()

    project.start(tasks[2:], new=True)
    project.marked("working", "checking")
    project.client.stop()
    for task in ("working", "checking"):
        edit_by_hand(project, task)
    project.mark("go")
    assert project.resume().session.exit_code == 0

    for task in ("fails", "asks", "working", "checking"):
        assert (project.show(task), project.show(f"{task}.new")) == ("work\nby hand", "new")
    assert "leftover" not in project.files()


def test_the_worktrees_of_format_1_are_saved_and_unlinked(empty):
    stored.restore(empty, "failed")
    [worktree, *_] = sorted(empty.home.glob("loki/**/worktrees/1/files/*"))
    (worktree / "mine").write_text("by hand\n")
    [ref] = [ref for ref in empty.client.clean().kept if "/found." in ref]
    assert empty.git("show", f"{ref}:mine") == "by hand"
    assert len(empty.git("worktree", "list").splitlines()) == 1


@pytest.mark.slow
def test_an_edit_that_the_agent_then_overwrites_stays_in_a_ref(project):
    project.agent("echo $TURN > a")
    project.run([{"id": "a", "check": "grep -qx 2 a"}], attempts=1)
    edit_by_hand(project, "a")
    assert project.resume().session.exit_code == 0
    [ref] = project.git("for-each-ref", "--format=%(refname)", "refs/loki").splitlines()
    assert (project.show("a"), project.git("show", f"{ref}:a")) == ("2", "1\nby hand")
    project.client.merge()
    message = project.client.clean().message
    assert f"edited by hand stays in {ref}" in message and "Unmerged" not in message
