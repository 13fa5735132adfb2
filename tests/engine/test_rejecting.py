"""To delete a session's branch before it is merged is to reject its work."""

import shutil

import pytest

from loki import Client, LokiError
from loki.contract.requests import LocalOptions
from tests.engine.checkout import tree


def copy_to_a_remote(project):
    project.git("clone", "-q", "--bare", ".", str(project.folder / "remote"))
    project.git("remote", "add", "origin", str(project.folder / "remote"))
    project.git("fetch", "-q")


@pytest.mark.parametrize("is_pushed", [pytest.param(False, marks=pytest.mark.slow), True])
def test_deleting_the_branch_rejects_its_work(project, is_pushed):
    project.run(["a"], checks=["test -e main.py"])
    if is_pushed:
        copy_to_a_remote(project)
    project.git("branch", "-D", project.branch)
    for refused in (project.client.merge, project.client.sync, lambda: project.resume(merge=True)):
        with pytest.raises(LokiError, match="has been deleted"):
            refused()
    started = project.client.prompt("do it another way", options=LocalOptions(merge=True))
    assert any("without that work" in notice for notice in started.notices)
    assert project.client.wait().session.exit_code == 0
    assert tree(project) == ["main.py", "prompt-1.txt"]
    assert "a.txt" not in project.prompts("prompt-1")[0] and "test -e main.py" in project.prompts("prompt-1")[0]


@pytest.mark.slow
def test_rejected_work_is_not_merged_from_another_clone_or_after_a_move(project):
    session_id = project.run(["a"]).session.id
    copy_to_a_remote(project)
    project.git("clone", "-q", ".", str(project.folder / "clone"))
    project.git("branch", "-D", project.branch)
    with pytest.raises(LokiError, match="has been deleted"):
        Client(project.folder / "clone").merge(session_id)
    project.root = project.root.rename(project.folder / "moved")
    with pytest.raises(LokiError, match="has been deleted"):
        project.client.merge()


@pytest.mark.slow
def test_a_new_clone_in_the_same_place_has_rejected_nothing(project):
    project.run(["a"])
    copy_to_a_remote(project)
    shutil.rmtree(project.root)
    project.git("clone", "-q", "remote", str(project.root), cwd=project.folder)
    project.client.prompt("more", options=LocalOptions(merge=True))
    assert project.client.wait().session.exit_code == 0
    assert tree(project) == ["a.txt", "main.py", "prompt-1.txt"]


@pytest.mark.slow
def test_deleting_a_merged_branch_only_tidies_up(project):
    project.run(["a"], merge=True)
    project.git("branch", "-d", project.branch)
    project.client.prompt("more")
    project.client.wait()
    assert project.statuses() == {"a": "completed", "prompt-1": "completed"}
    assert "Wrote a.txt" in project.prompts("prompt-1")[0]
