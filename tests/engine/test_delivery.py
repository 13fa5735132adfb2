"""`--merge`, `--deploy` and `notify`."""

import json
import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest

from loki import LokiError
from loki.workspace import slot_files
from tests.kit.project import WRITE_OWN_FILE, reviewer, until, wait_for
from tests.sandbox.rig import Rig


@pytest.mark.slow
def test_merge_happens_only_from_a_completed_result(project):
    project.run([{"id": "a", "check": "test -e $SCRATCH/ok"}, "b"], merge=True, attempts=1)
    assert not (project.root / "b.txt").exists()
    project.mark("ok")
    status = project.resume()
    assert (project.root / "a.txt").exists() and (project.root / "b.txt").exists()
    assert [str(info.status) for info in status.phases[-2:]] == ["completed", "not-requested"]


def test_merge_goes_only_into_the_branch_it_was_asked_on(project):
    project.agent(f"await go; {WRITE_OWN_FILE}")
    project.start(["a"], merge=True)
    project.git("switch", "-qc", "other")
    project.mark("go")
    assert "has left main" in project.client.wait().session.reason and not (project.root / "a.txt").exists()


@pytest.mark.parametrize("settings", ["", 'deploy.command = "no-such-tool up"'])
def test_what_deploy_lacks_is_found_at_the_start(project, settings):
    project.write({"loki.toml": settings})
    with pytest.raises(LokiError, match="--deploy"):
        project.start(["a"], deploy=True)


def test_a_kill_during_deployment_never_deploys_twice_by_itself(project):
    command = 'cat a.txt >> "$HOME/deployed"; touch "$SCRATCH/up"; test -e "$SCRATCH/quick" || sleep 600'
    project.write({"loki.toml": f"deploy.command = '{command}'"})
    project.start(["a"], deploy=True)
    project.marked("up")
    os.kill(project.client.status().session.pid, signal.SIGKILL)
    until(lambda: not project.processes())
    project.mark("quick")
    session = project.resume().session
    assert session.exit_code == 1 and "--deploy" in session.next_step
    assert (project.home / "deployed").read_text() == "a\n"
    assert project.resume(deploy=True).session.exit_code == 0
    assert project.resume().session.exit_code == 0
    assert (project.home / "deployed").read_text() == "a\na\n"


def test_notify_gets_a_question_and_the_end_and_a_broken_one_does_no_harm(project):
    project.configure("""notify = 'cat >> "$HOME/told"; exit 1'""")
    project.agent("echo 'QUESTION: Which?'")
    assert project.run(["a"]).session.exit_code == 6
    told = project.home / "told"
    until(lambda: told.exists() and told.read_text().count("\n") == 2)
    assert {json.loads(line)["type"] for line in told.read_text().splitlines()} == {
        "input:requested",
        "session:stopped",
    }


def test_notify_hears_of_a_failed_task_while_the_others_go_on(project):
    project.configure("""notify = 'cat >> "$HOME/told"'""")
    project.agent("[ $name = bad ] || await go")
    project.start(["bad", "slow"], attempts=1)
    told = project.home / "told"
    until(lambda: told.exists() and told.read_text().endswith("\n"))
    event = json.loads(told.read_text())
    assert (event["type"], event["data"]["taskId"]) == ("task:failed", "bad")


@pytest.mark.slow
def test_a_note_during_deployment_is_heard(project):
    project.write({"loki.toml": f"""deploy.command = 'touch "$SCRATCH/up"; {wait_for("go")}'"""})
    project.agent(f"{reviewer('true')}\n{WRITE_OWN_FILE}")
    project.start(["a"], review=True, deploy=True)
    project.marked("up")
    project.client.inject("use Postgres")
    project.mark("go")
    status = project.client.wait()
    assert status.session.exit_code == 0
    assert [note.receipts for note in status.notes] == [{"apply-1": "delivered", "(reviewer)": "delivered"}]
    assert "use Postgres" in project.prompts("reviewer")[-1]


@pytest.mark.slow
def test_merge_delivers_only_the_commit_that_was_tested(project):
    project.agent(f"[ $name = reviewer ] && mark reviewing && await go\n{reviewer('true')}\n{WRITE_OWN_FILE}")
    project.start(["a"], review=True, merge=True, checks=["test ! -e broken"], attempts=1)
    project.marked("reviewing")
    project.git("switch", "-q", project.branch)
    project.commit({"broken": ""})
    project.git("switch", "-q", "main")
    project.mark("go")
    session = project.client.wait().session
    assert session.exit_code == 1
    assert "`test ! -e broken` failed" in session.reason
    assert not (project.root / "broken").exists()


@pytest.mark.slow
def test_an_agents_edit_of_the_settings_is_never_merged_unread(project):
    project.commit({"loki.toml": """deploy.command = 'echo mine >> "$HOME/deployed"'\n"""})
    project.agent("sed -i s/mine/theirs/ loki.toml")
    for session in (project.run(["a"], merge=True, deploy=True).session, project.resume(deploy=True).session):
        assert session.exit_code == 1 and "changes loki.toml" in session.reason
    assert "mine" in (project.root / "loki.toml").read_text() and not (project.home / "deployed").exists()
    assert "changes loki.toml" in project.client.merge().message
    assert project.resume().session.exit_code == 0


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.slow
def test_a_deployment_keeps_a_hotfix_that_was_made_meanwhile(project, merge):
    project.write({"loki.toml": """deploy.command = 'ls > "$HOME/deployed"'"""})
    project.agent(f"mark up; await go; {WRITE_OWN_FILE}")
    project.start(["a"], merge=merge, deploy=True, checks=["true"])
    project.marked("up")
    project.commit({"hotfix.txt": ""})
    project.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert (project.home / "deployed").read_text().split() == ["a.txt", "hotfix.txt", "main.py"]

    project.commit({"second.txt": ""})
    assert project.resume(deploy=True).session.exit_code == 0
    assert "second.txt" in (project.home / "deployed").read_text()


def test_a_deployed_servers_folder_and_data_outlast_a_second_deployment_and_a_clean(project):
    project.write({"loki.toml": """deploy.command = 'echo row >> data.db; pwd > "$HOME/place"'"""})
    project.run(["a"], deploy=True)
    project.resume(deploy=True)
    place = Path((project.home / "place").read_text().strip())
    cleaned = project.client.clean()
    assert (place / "data.db").read_text() == "row\nrow\n" and (place / "a.txt").exists()
    assert str(place.parent.parent) in cleaned.message
    assert [folder.name for folder in place.parents[2].iterdir()] == [place.parent.parent.name]


@pytest.mark.slow
def test_a_deployment_keeps_its_slot_until_its_checkout_is_deleted(project):
    def slot_for(name, preferred=None):
        with closing(Rig(project, "auto")) as rig:
            return rig.confinement.slot(name, preferred)

    project.write({"loki.toml": """setup = 'echo $LOKI_SLOT > slot.log'\ndeploy.command = 'pwd > "$HOME/place"'"""})
    project.commit({".gitignore": "*.log"})
    assert project.run(["a"], deploy=True).session.exit_code == 0
    project.client.clean()
    place = Path((project.home / "place").read_text().strip())
    deployed = int((place / "slot.log").read_text())
    assert deployed > 950
    assert deployed not in (slot_for("1", preferred=deployed), slot_for("deploy-next"))
    shutil.rmtree(place.parent.parent)
    assert slot_files.kept_by_deployments() == set()


@pytest.mark.slow
def test_a_deployment_from_a_tag_stays_on_that_tag(project):
    project.git("tag", "v1")
    project.commit({"unreleased.txt": ""})
    project.write({"loki.toml": """deploy.command = 'ls > "$HOME/deployed"'"""})
    assert project.run(["a"], base="v1", deploy=True).session.exit_code == 0
    assert (project.home / "deployed").read_text().split() == ["a.txt", "main.py"]
