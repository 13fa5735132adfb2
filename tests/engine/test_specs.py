"""Whole sessions from imported lists, written plans and edited specs."""

import json

import pytest

from loki import LokiError
from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE
from tests.spec.reading import read_files

STOP_AT = 'if [ -e "$SCRATCH/stuck-$name" ]; then echo "QUESTION: how?"; exit; fi; ' + WRITE_OWN_FILE
PLANNER = '[ $name = planner ] && { cat "$SCRATCH/plan"; exit; }; '
VERDICT = '{"requirements": [{"id": "R1", "met": true, "evidence": "ok", "proof": "ls *.txt"}]}'
REVIEWER = f"[ $name = reviewer ] && {{ echo '{VERDICT}'; exit; }}; "


def start(project, path, **options):
    project.client.start(path, options=LocalOptions(**{"review": False, **options}))
    return project.client.wait().session


def resume(project, **options):
    notices = project.client.resume(options=LocalOptions(**options)).notices
    return " ".join(notices), project.client.wait().session


def will_plan(project, *tasks, **top):
    (project.scratch / "plan").write_text(
        json.dumps({**top, "tasks": [{"title": each["id"], **each} for each in tasks]})
    )


@pytest.mark.slow
def test_test_first_and_verify_only_items_do_not_sink_a_list(project):
    text = """# Tasks
Amounts are in cents.
## Story 1
### Tests for Story 1 (write these first)
- [ ] T01 [P] Contract test of x
- [ ] T02 [P] Contract test of y
- [ ] T03 Verify that the tests fail
### Implementation for Story 1
- [ ] T04 [P] Build x
- [ ] T05 [P] Build y
## Polish
- [x] T06 Choose a licence
- [ ] T07 Check that nothing is slow
- [ ] T08 Write the guide
"""
    project.write({"tasks.md": text})
    project.agent("""case $name in
        T01) touch want-x;; T02) touch want-y;; T04) touch has-x;; T05) touch has-y;; T08) touch guide;;
        *) echo "NO CHANGE NEEDED: it is so";; esac""")
    check = "for t in x y; do ! test -e want-$t || test -e has-$t || exit 1; done"
    assert start(project, "tasks.md", checks=[check], attempts=1).exit_code == 0
    assert project.landed() == ["T01", "T02", "T03", "T04", "T05", "T08"] and project.statuses()["T07"] == "skipped"
    assert project.git("log", "--format=%s", f"main..{project.branch}") == "Write the guide\nBuild y"
    assert project.files() == ["guide", "has-x", "has-y", "main.py", "want-x", "want-y"]
    prompt = project.prompts("T01")[0]
    assert (
        "in cents" in prompt
        and "[x] T06 Choose a licence" in prompt
        and "Write the guide" not in prompt.partition("<other_tasks>")[0]
    )
    assert (project.root / "tasks.md").read_text() == text


@pytest.mark.slow
def test_a_written_plan_runs_as_edited_and_everyone_gets_the_prd(empty):
    empty.write({"docs/prd.md": "Build a shop."})
    second = {"id": "no", "dependsOn": ["1.10"], "check": "test -e no.txt", "description": "Two\nlines", "estimate": 5}
    will_plan(
        empty,
        {"id": "1.10"},
        second,
        checks=["true"],
        requirements=[{"id": "R1", "text": "A", "tasks": ["1.10", "no"]}],
    )
    empty.agent(PLANNER + REVIEWER + WRITE_OWN_FILE)
    written = empty.client.plan("docs/prd.md", "tasks.yaml")
    assert empty.client.sessions() == [] and empty.git("for-each-ref", "refs/heads/loki", "refs/loki") == ""
    assert (written.spec, written.checks, written.tasks[1].check) == ("docs/prd.md", ["true"], "test -e no.txt")
    text = (empty.root / "tasks.yaml").read_text()
    assert "description: |-\n    Two\n    lines\n" in text
    empty.write({"tasks.yaml": text.replace("Two", "Edited")})
    assert start(empty, "tasks.yaml", review=True).exit_code == 0
    assert empty.landed() == ["1.10", "no"] and len(empty.prompts("planner")) == 1
    assert "Edited\nlines" in empty.prompts("no")[0]
    assert all("<spec>\nBuild a shop.\n</spec>" in empty.prompts(name)[0] for name in ("no", "reviewer"))


@pytest.mark.parametrize("out", ["out/tasks.yaml", "tasks.json"])
def test_the_plan_of_an_imported_list_has_the_same_tasks_and_background(empty, out):

    empty.write(
        {"todo.md": "Words.\n" * 9 + "- [x] Old\n- [ ] Write a failing test\n  - of x\n- [ ] no\n", "out/.keep": ""}
    )
    empty.client.plan("todo.md", out, options=LocalOptions(mode="import"))
    before = read_files(empty, "todo.md", mode="import")
    after = read_files(empty, out)
    assert (after.plan.tasks, after.text) == (before.plan.tasks, before.text) and after.plan.tasks[0].lands_with_next
    with pytest.raises(LokiError, match="exists already"):
        empty.client.plan("todo.md", out)


def test_a_plan_that_fails_or_is_interrupted_leaves_nothing(project):
    def interrupt(started):
        raise KeyboardInterrupt

    project.write({"prd.md": "Build it."})
    project.agent("echo nonsense")
    with pytest.raises(LokiError, match="No plan was made"):
        project.client.plan("prd.md", "tasks.yaml")
    project.agent("await never")
    with pytest.raises(KeyboardInterrupt):
        project.client.plan("prd.md", "tasks.yaml", on_start=interrupt)
    assert project.client.sessions() == [] and project.git("branch", "--format=%(refname:short)") == "main"
    assert not (project.root / "tasks.yaml").exists()


@pytest.mark.slow
def test_an_edited_prd_is_announced_and_replanned(project):
    project.write({"prd.md": "Build a shop."})
    rest = [{"id": "stuck", "dependsOn": ["kept", "redone"]}, {"id": "gone", "dependsOn": ["stuck"]}]
    will_plan(project, {"id": "kept", "check": "true"}, {"id": "redone"}, *rest)
    project.mark("stuck-stuck")
    project.agent(PLANNER + STOP_AT)
    assert start(project, "prd.md").exit_code == 6
    landed = project.git("rev-parse", project.branch)

    project.write({"prd.md": "Build a bookshop."})
    notices, session = resume(project)
    assert "prd.md has been edited" in notices and session.exit_code == 6 and len(project.prompts("planner")) == 1

    (project.scratch / "stuck-stuck").unlink()
    edited = [{"id": "redone", "description": "For books"}, {"id": "stuck", "title": "Easier", "dependsOn": ["redone"]}]
    will_plan(project, {"id": "kept", "check": "test -e kept.txt"}, *edited, {"id": "new", "dependsOn": ["stuck"]})
    assert resume(project, replan=True)[1].exit_code == 0
    said = [event.data.message for event in project.client.events()]
    assert "The new plan has added new; changed redone-1, stuck; dropped gone." in said
    assert project.landed()[2:] == ["redone-1", "stuck", "new"] and project.statuses()["gone"] == "skipped"
    assert project.git("merge-base", landed, project.branch) == landed
    assert "bookshop" in project.prompts("planner")[1] and "bookshop" in project.prompts("new")[0]


@pytest.mark.slow
def test_a_checklist_whose_lines_were_shifted_and_ticked(project):
    before = ["[ ] Model\n  - [ ] fields", "[ ] Tidy", "[ ] Route", "[ ] Tidy", "[ ] Logo", "[ ] Write the guide"]
    project.write({"todo.md": "# Shop\n" + "".join(f"- {line}\n" for line in before)})
    project.mark("stuck-3")
    project.agent(STOP_AT)
    assert start(project, "todo.md").exit_code == 6

    after = ["[ ] Schema", "[ ] Model\n  - [x] fields", "[x] Tidy", "[x] Route", "[ ] Icons", "[ ] Tidy", before[-1]]
    project.write({"todo.md": "# Shop (half done)\n" + "".join(f"- {line}\n" for line in after)})
    notices, session = resume(project, replan=True)
    assert "The new plan has added 1-1, 5-1; changed nothing; dropped 3, 5." in notices and session.exit_code == 0
    titles = project.git("log", "--reverse", "--format=%s", f"main..{project.branch}").split("\n")
    assert titles == ["Model", "Tidy", "Schema", "Icons", "Tidy", "Write the guide"]


def test_replanning_takes_a_task_files_edited_checks(project):

    project.task_file(["a"], checks=["! test -e a.txt"])
    assert start(project, project.folder / "tasks.json", attempts=1).exit_code == 1
    project.task_file(["a"], checks=["true"])
    notices, session = resume(project, replan=True)
    assert "changed the checks" in notices and session.exit_code == 0


@pytest.mark.slow
def test_test_first_work_added_before_a_begun_task_is_not_lost(project):
    project.agent(
        "case $name.$TURN in code.1) touch begun; echo QUESTION: so;; tests.1) touch want;; *) touch has $name;; esac"
    )
    assert project.run(["code"], checks=["! test -e want || test -e has"]).session.exit_code == 6
    project.task_file([{"id": "tests", "landsWithNext": True}, {"id": "code", "title": "So", "dependsOn": ["tests"]}])
    assert resume(project, replan=True)[1].exit_code == 0
    assert {"begun", "want", "has"} <= set(project.files())


def test_a_finished_list_needs_no_session(project):
    project.write({"prd.md": "- [x] All of it\n"})
    done = project.loki("start")
    assert done.returncode == 0 and "nothing" in done.stdout.lower() and not project.client.sessions()


def test_the_untouched_outline_is_not_planned(project):
    project.client.init()
    with pytest.raises(LokiError, match="still the outline"):
        project.client.start()
