"""The workflow in docs/actions.md."""

import shutil
import subprocess

import pytest
import yaml

from tests.kit.github import NAME, OWNER
from tests.kit.project import WRITE_OWN_FILE
from tests.kit.pulls import Forge
from tests.kit.standin import StandIn, answer, say, shell
from tests.test_manual import blocks

(WORKFLOW,) = blocks("docs/actions.md", "yaml")
ACTIONLINT = shutil.which("actionlint")


@pytest.mark.skipif(not ACTIONLINT, reason="needs actionlint")
def test_actionlint_finds_no_fault():
    done = subprocess.run([ACTIONLINT, "-"], input=WORKFLOW, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def model(request):
    if "<requirements>" in request.text:
        return answer({"requirements": [{"id": "7", "met": True, "evidence": "7.txt", "proof": "grep -q 7 7.txt"}]})
    return say("Done.") if request.replies else shell(WRITE_OWN_FILE)


@pytest.mark.slow
def test_an_issue_becomes_a_pull_request_and_the_report_the_summary(project):
    steps = {step.get("name"): step for step in yaml.safe_load(WORKFLOW)["jobs"]["build"]["steps"]}
    summary = project.folder / "summary.md"
    with Forge(project) as forge, StandIn(model) as server:
        project.use(server, "claude")
        project.setenv(GH_REPO=f"{OWNER}/{NAME}")  # `origin` is redirected to a folder, which hides it from `gh`
        forge.add_issue(7, "Export loans", labels=["loki"])
        env = {**project.env, "CI": "true", "ISSUE": "7", "GITHUB_STEP_SUMMARY": str(summary), "NO_PROXY": "127.0.0.1"}
        for name in ("Build", "Report"):
            command = ["bash", "-e", "-c", steps[name]["run"]]
            done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=100)
            assert done.returncode == 0, done.stdout + done.stderr
        assert "Closes #7" in forge.pull["body"] and "7.txt" in forge.files()
    assert "Export loans" in summary.read_text() and "proved" in summary.read_text()
