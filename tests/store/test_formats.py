"""What a release has stored opens, whole, in every later one. Never edit `formats/`: add the next version."""

import json
import shutil

import pytest

from loki import LokiError
from tests.kit.project import WRITE_OWN_FILE, reviewer
from tests.kit.stored import FORMATS, restore, shelf_name

SESSIONS = ["stopped", "killed", "held", "waived", "failed", "question", "completed"]


def as_far_as(new, old):
    """`new` without the keys that `old` lacks: a later release may add fields, and may change none."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: as_far_as(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [as_far_as(one, other) for one, other in zip(new, old, strict=True)]
    return new


def as_json(model):
    return model.model_dump(mode="json", by_alias=True)


def finish(project):
    session = project.resume().session
    assert session.exit_code == 0, session.reason


def agents_that_ran(project):
    return sorted(path.name for path in (project.scratch / "prompts").iterdir())


@pytest.mark.parametrize("name", SESSIONS)
def test_a_session_shows_all_that_its_release_showed(empty, name):
    shown = restore(empty, name)
    client = empty.client
    seen = {
        "report": as_json(client.report()),
        "messages": as_json(client.context())["messages"],
        "logs": list(client.logs()),
        "taskLogs": {task_id: list(client.logs(task_id)) for task_id in shown["taskLogs"]},
        "events": [as_json(event) for event in client.events()],
        "patch": client.diff().patch,
    }
    assert as_far_as(seen, shown) == shown

    status = shown["report"]["status"]
    tasks = shown["report"]["tasks"]
    assert as_far_as(as_json(client.status()), status) == status
    assert as_far_as([as_json(task) for task in client.tasks()], tasks) == tasks
    assert [session.id for session in client.sessions()] == [status["session"]["id"]]


@pytest.mark.parametrize("name", ["stopped", "held", "waived", "failed", "question"])
def test_nothing_is_lost_when_the_state_is_written_anew(empty, name):
    before = restore(empty, name)["report"]
    empty.client.inject("And fast")
    after = as_json(empty.client.report())

    assert after["status"]["notes"].pop()["text"] == "And fast"
    del before["status"]["session"]["updatedAt"]
    for part in ("status", "tasks", "requirements"):
        assert as_far_as(after[part], before[part]) == before[part]


def test_a_stopped_session_goes_on_with_its_work_its_note_and_its_settings(empty):
    restore(empty, "stopped")
    empty.agent('echo "second half" >> "$name.txt"')
    finish(empty)
    assert agents_that_ran(empty) == ["api.1", "ui.1"]
    assert empty.landed() == ["store", "api", "ui"]
    assert empty.show("api.txt") == "first half\nsecond half"
    assert empty.show("main.py").endswith("edited")
    assert empty.files() == [".gitignore", "api.txt", "main.py", "store.txt", "ui.txt"]  # nothing that setup made
    for text in ("Keep it small", "Wrote store.txt", "interrupted"):
        assert text in empty.prompts("api")[0]
    assert empty.client.task("api").attempts == 1
    assert [(check.command, check.passed) for check in empty.client.status().checks] == [("test -e deps/lib", True)]


def test_a_killed_session_goes_on_with_the_work_in_a_ref_and_the_work_in_a_worktree(empty):
    restore(empty, "killed")
    empty.agent('echo "second half" >> "$name.txt"')
    finish(empty)
    assert agents_that_ran(empty) == ["saved.1", "ui.1", "unsaved.1"]
    assert sorted(empty.landed()) == ["saved", "store", "ui", "unsaved"]
    assert empty.show("saved.txt") == "saved half\nsecond half"
    assert empty.show("unsaved.txt") == "unsaved half\nsecond half"
    assert empty.show("main.py").endswith("edited")
    assert empty.client.status().jobs == 1


def test_cleaning_a_killed_session_keeps_the_work_in_its_worktree(empty):
    shown = restore(empty, "killed")
    empty.client.clean(shown["report"]["status"]["session"]["id"])
    assert empty.git("show", f"{empty.client.task('unsaved').work_ref}:unsaved.txt") == "unsaved half"
    assert len(empty.git("worktree", "list").splitlines()) == 1


def test_held_tests_land_with_their_implementation_and_are_not_written_again(empty):
    restore(empty, "held")
    empty.agent('test -e "want-${name#has-}" && touch "$name"')
    finish(empty)
    assert agents_that_ran(empty) == ["has-x.1", "has-y.1"]
    assert empty.landed() == ["want-x", "has-x", "want-y", "has-y"]
    assert empty.files() == ["has-x", "has-y", "main.py", "want-x", "want-y"]
    assert empty.git("rev-list", "--count", f"main..{empty.branch}") == "2"


def test_a_waived_check_stays_waived(empty):
    restore(empty, "waived")
    empty.agent(f"{reviewer('true')}\n{WRITE_OWN_FILE}")
    empty.client.retry()
    finish(empty)
    assert empty.statuses() == {
        "store": "completed",
        "tidy": "completed",
        "repair-1": "skipped",
        "gap-1": "completed",
        "gap-2": "completed",
    }
    assert "store.txt" not in empty.files()
    assert any("`test -e store.txt` fails" in warning for warning in empty.client.status().warnings)


@pytest.mark.slow
def test_a_failed_task_is_retried_with_its_dependent_beside_an_open_question(empty):
    restore(empty, "failed")
    empty.agent('echo "$name" >> "$name.txt"')
    empty.client.retry("fails")
    assert empty.resume().session.exit_code == 6
    assert empty.landed() == ["store", "fails", "later"]
    assert empty.show("fails.txt") == "broken\nfails"
    assert "`grep -q fails fails.txt` failed" in empty.prompts("fails")[0]

    empty.client.skip("asks")
    finish(empty)
    assert empty.landed() == ["store", "fails", "later", "after"]


@pytest.mark.slow
def test_a_question_is_answered(empty):
    restore(empty, "question")
    assert empty.loki("inject", "--task", "asks", "Use SQLite").returncode == 0
    assert empty.loki("resume").returncode == 0
    assert agents_that_ran(empty) == ["after.1", "asks.1"]
    assert "Use SQLite" in empty.prompts("asks")[0]
    assert empty.landed() == ["store", "asks", "after"]
    assert empty.show("draft.txt") == "draft"


@pytest.mark.slow
def test_a_completed_session_takes_a_second_follow_up(empty):
    restore(empty, "completed")
    empty.agent(f"{reviewer('true')}\n{WRITE_OWN_FILE}")
    empty.client.prompt("Add TSV export")
    session = empty.client.wait().session
    assert session.exit_code == 0, session.reason
    assert empty.landed() == ["store", "list", "prompt-1", "prompt-2"]
    for text in ("A notes app.", "Keep it small", "Add CSV export", "Wrote list.txt"):
        assert text in empty.prompts("prompt-2")[0]
    assert {"R1", "R2"} <= {each.id for each in empty.client.report().requirements}


def test_a_completed_session_is_merged(empty):
    restore(empty, "completed")
    empty.client.merge()
    assert empty.git("ls-files").split() == ["list.txt", "main.py", "prd.md", "prompt-1.txt", "store.txt"]


def install_records(project):
    """Copy in a session's records alone, without the commits that they name."""
    stored = json.loads((FORMATS / "1" / "state.json").read_text())
    folder = project.home / "loki" / "repos" / shelf_name(project) / stored["session"]["id"]
    shutil.copytree(FORMATS / "1", folder, ignore=shutil.ignore_patterns("sessions"))
    return folder


def test_the_records_open_without_their_commits(project):
    folder = install_records(project)
    statuses = {"store": "completed", "asks": "pending", "fails": "failed", "later": "skipped"}
    assert project.statuses() == statuses
    for text in ("A notes app.", "Keep it small", "Wrote store.txt"):
        assert text in project.client.context().prompt
    assert len(list(project.client.events())) == len((folder / "events.jsonl").read_text().splitlines())

    project.client.inject("And fast")  # writes the state anew
    assert project.statuses() == statuses


def test_a_later_version_is_refused_and_left_alone(project):
    folder = install_records(project)
    (folder / "state.json").write_text('{"version":99}')
    with pytest.raises(LokiError, match="Upgrade Loki"):
        project.client.inject("x")
    assert (folder / "state.json").read_text() == '{"version":99}'
