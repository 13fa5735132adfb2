"""Whole sessions from folders, several files, documents and GitHub issues."""

import json
import os
import re

import pytest

from loki import LokiError
from loki.contract.requests import LocalOptions, StartSessionRequest
from loki.gateway.scope import Scope
from tests.engine.test_specs import PLANNER, STOP_AT, resume, start, will_plan
from tests.kit.github import HOST, NAME, OWNER
from tests.kit.project import WRITE_OWN_FILE, reviewer
from tests.kit.pulls import Forge
from tests.spec.samples import PNG, WORD_PICTURE, paragraph, word

DRY = LocalOptions(dry_run=True)
COPY_PICTURES = """for path in $(sed -n 's/^- \\(.*png\\)$/\\1/p' "$PROMPT"); do cp "$path" "$name.png"; done; """


@pytest.fixture
def github(project):
    with Forge(project) as server:
        project.setenv(GH_REPO=f"{HOST}/{OWNER}/{NAME}")
        yield server


@pytest.mark.slow
def test_everyone_gets_a_folders_uncommitted_files_and_an_edit_to_any_is_replanned(project):
    project.setenv(SHOP_TOKEN="hunter2-hunter2")
    files = {
        "tasks.md": "- [ ] 1. Lend\n  - _Requirements: 1.1_\n- [ ] 2. Renew\n",
        "requirements.md": "Loans last 13 days.",
        "design.md": "As in ![](../home.png) and [](../dump.sql)",
        "../home.png": "first",
        "../dump.sql": "hunter2-hunter2 " * 2000,
    }
    project.write({os.path.normpath(f".kiro/loans/{name}"): text for name, text in files.items()})
    project.mark("stuck-2")
    project.agent(reviewer("true") + "\n" + COPY_PICTURES + STOP_AT)
    done = project.loki("start", ".kiro/loans")
    assert done.returncode == 6 and "requirements.md" in done.stdout + done.stderr
    assert "13 days" in project.prompts("1")[0] and project.show("1.png") == "first"
    [dump] = project.home.rglob("*dump.sql")
    assert dump.read_text().startswith("[secret:SHOP_TOKEN] ")

    project.write({".kiro/home.png": "second"})
    assert "or a file that belongs to it has been edited" in project.client.resume(options=DRY).notices[0]
    project.write({".kiro/loans/design.md": "As in ![](../home.png)", ".kiro/loans/requirements.md": "For 20 days."})
    (project.scratch / "stuck-2").unlink()
    project.client.resume(options=LocalOptions(replan=True))
    project.client.wait()
    project.client.inject("Go on", task_id="2")
    assert resume(project)[1].exit_code == 0
    assert project.show("2.png") == "second" and not dump.exists()
    assert "20 days" in project.prompts("reviewer")[0] and "home.png" in project.prompts("reviewer")[0]


@pytest.mark.slow
def test_several_files_in_a_new_folder_are_planned_together_and_the_plan_names_them_all(empty):
    (empty.root / "prd.docx").write_bytes(word(paragraph("Lend books.") + WORD_PICTURE))
    empty.write({"more/fines.md": "Charge fines."})
    will_plan(empty, {"id": "a"})
    empty.agent(PLANNER + COPY_PICTURES)
    assert empty.loki("plan", "prd.docx", "more", "-o", "more/tasks.yaml").returncode == 0
    assert all(words in empty.prompts("planner")[0] for words in ("Lend books.", "Charge fines.", ".png"))
    assert start(empty, "more/tasks.yaml").exit_code == 0
    assert "Charge fines." in empty.prompts("a")[0]
    [picture] = empty.home.rglob("embedded-*")
    assert picture.read_bytes() == PNG
    assert empty.git("hash-object", str(picture)) == empty.git("rev-parse", f"{empty.branch}:a.png")


@pytest.mark.slow
def test_a_pull_request_closes_the_issues_that_were_proved_and_no_others(project, github):
    github.add_issue(3, "Fixes #99", body="Lend. Closes #98. [a](notes.md)", labels=["ready"], comments=["For a week"])
    github.add_issue(4, "Renew", body="Print [secret:SHOP_TOKEN]. Depends on #3")
    github.add_issue(5, "Done long ago", state="CLOSED")
    project.write({"notes.md": "My diary"})
    project.setenv(SHOP_TOKEN="hunter2-hunter2")
    project.agent(reviewer("true") + "\n" + WRITE_OWN_FILE)
    done = project.loki("start", "--label", "ready", "--issue", "4", "--issue", "5", "--pr")
    assert done.returncode == 0, done.stdout + done.stderr
    assert project.landed() == ["3", "4"] and "> For a week" in project.prompts("3")[0]
    assert "My diary" not in project.prompts("3")[0] and "hunter2" not in project.prompts("4")[0]
    [pull_request] = github.pulls
    everything = json.dumps(pull_request, ensure_ascii=False) + project.git("log", project.branch)
    assert re.findall(r"(?i)(?:closes|fixes) #(\d+)", everything) == ["3", "4"]


@pytest.mark.slow
def test_issues_are_fetched_again_only_for_a_replan_and_stay_open_without_a_review(project, github):
    github.add_issue(3, "Lend", labels=["ready"])
    project.agent("echo QUESTION: how")
    assert start(project, None, labels=["ready"]).exit_code == 6
    github.add_issue(3, "Lend", labels=["ready"], comments=["Like this"])
    github.add_issue(4, "Renew", labels=["ready"])
    with pytest.raises(LokiError, match="of this spec is unfinished"):
        start(project, None, labels=["ready"])
    github.requests.clear()
    project.client.resume(options=DRY)
    assert github.requests == []
    project.agent(WRITE_OWN_FILE)
    notices, session = resume(project, replan=True, pr=True)
    assert "added 4; changed 3" in notices and session.exit_code == 0
    assert "Not proved, so left open: #3\nNot proved, so left open: #4" in github.pull["body"]


@pytest.mark.slow
def test_planned_issues_are_closed_together(project, github):
    github.add_issue(3, "Lend", comments=["For a week"])
    will_plan(project, {"id": "a"})
    project.agent(PLANNER + reviewer("true") + "\n" + WRITE_OWN_FILE)
    assert start(project, None, issues=[3], mode="plan", review=True, pr=True).exit_code == 0
    assert "> For a week" in project.prompts("planner")[0] and "Closes #3" in github.pull["body"]


def test_a_remote_caller_names_folders_and_several_files_only_inside_the_checkout(project):
    project.write({"a/prd.md": "Lend", "b/tasks.yaml": "```\nspec: [../a, ../../home]\ntasks: []\n```"})
    scope = Scope(project.root)
    scope.confine(StartSessionRequest(prd_path=["a", "main.py"]))
    for paths in (["a", "../home"], "b", ["b/tasks.yaml"]):
        with pytest.raises(LokiError, match="leads outside"):
            scope.confine(StartSessionRequest(prd_path=paths))


def test_a_provider_in_capitals_and_a_note_with_old_line_ends(project):
    project.write({"loki.toml": 'provider = "CUSTOM"'})
    project.agent("echo QUESTION: how")
    assert project.loki("start", project.task_file(["a"]), "--reviewer", "Custom").returncode == 6
    assert project.loki("inject", "-", input="One\rTwo\r\nThree").returncode == 0
    assert project.client.status().notes[0].text == "One\nTwo\nThree"
