"""Which model and effort each turn gets, and how much guidance a prompt holds."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from loki.contract.requests import LocalOptions
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.core import models, roles
from loki.core.state import RunRecord
from loki.core.task import TaskRecord
from tests.core.simulation import BEGINNING, new_state
from tests.kit.project import WRITE_OWN_FILE, reviewer

SETTINGS = """\
model = "usual"
[models]
planner = "wise"
reviewer = "strict"
escalate = "strong"
[effort]
planner = "high"
worker = "low"
escalate = "max"
"""
RECORD = 'echo "$name ${LOKI_MODEL:--} ${LOKI_EFFORT:--}" >> "$SCRATCH/turns"\n'


def turns(project):
    return (project.scratch / "turns").read_text().splitlines()


@pytest.mark.slow
def test_each_role_has_its_model_and_only_the_last_attempt_escalates(project):
    plan = {"tasks": [{"id": "a", "title": "Do a", "check": "test -e a.txt"}]}
    project.commit({"loki.toml": SETTINGS, "prd.md": "Write a.txt."})
    project.agent(
        f"{RECORD}[ $name = planner ] && {{ echo '{json.dumps(plan)}'; exit; }}\n{reviewer('true')}\n"
        f"[ $TURN -lt 3 ] && {{ echo $TURN > wrong.txt; exit; }}\n{WRITE_OWN_FILE}"
    )
    project.client.start("prd.md", options=LocalOptions(attempts=3))
    assert project.client.wait().session.exit_code == 0
    assert turns(project) == ["planner wise high", "a usual low", "a usual low", "a strong max", "reviewer strict -"]


def test_a_task_names_its_model_and_a_single_attempt_does_not_escalate(project):
    project.commit({"loki.toml": SETTINGS})
    project.agent(RECORD + WRITE_OWN_FILE)
    project.run([{"id": "a", "model": "small"}, "b"], attempts=1, jobs=1)
    assert turns(project) == ["a small low", "b usual low"]
    assert project.client.task("a").model == "small"


def test_a_model_that_would_be_read_as_an_option_is_refused(project):
    refused = project.loki("start", project.task_file([{"id": "a", "model": "--yolo"}]))
    assert refused.returncode == 2 and "model" in refused.stderr


@pytest.mark.parametrize(
    ("role", "task_id", "provider", "model"),
    [
        (roles.WORKER, "plain", Provider.CLAUDE, "quick"),
        (roles.WORKER, "plain", Provider.CODEX, None),
        (roles.WORKER, "own", Provider.CODEX, "of-codex"),
        (roles.WORKER, "own", Provider.CLAUDE, "quick"),
        (roles.REVIEWER, None, Provider.GEMINI, "of-gemini"),
        (roles.REVIEWER, None, Provider.CLAUDE, "usual"),
    ],
)
def test_a_model_is_never_sent_to_another_provider(role, task_id, provider, model):
    settings = Settings(model="usual", reviewer="gemini", models={"worker": "quick", "reviewer": "of-gemini"})
    state = replace(new_state(), run=RunRecord(Provider.CLAUDE))
    own = TaskRecord("own", "Own", BEGINNING, provider=Provider.CODEX, model="of-codex")
    state = replace(state, tasks=state.tasks.put(TaskRecord("plain", "Plain", BEGINNING), own))
    assert models.choose(settings, state, role, task_id, provider).model == model


@pytest.mark.slow
def test_guidance_that_outgrows_a_prompt_is_in_a_file_that_the_agent_can_read(project):
    copy = 'cat "$(grep -o "/.*/guidance.md" "$PROMPT")" > "$SCRATCH/read"'
    project.agent(f"[ $name = a ] && await go\n[ $name = b ] && {copy}\n{WRITE_OWN_FILE}")
    project.start(["a", {"id": "b", "dependsOn": ["a"]}])
    notes = [f"Rule {number}: {'mind it ' * 600}end {number}." for number in range(1, 9)]
    assert project.loki("inject", "--task", "b", "Only for b.").returncode == 0
    for note in notes:
        project.client.inject(note)
    project.mark("go")
    assert project.client.wait().session.exit_code == 0

    prompt = project.prompts("b")[0]
    filed = (project.scratch / "read").read_text()
    assert len(prompt) < 18_000 < sum(map(len, notes))
    assert "Only for b." in prompt and notes[-1] in prompt and notes[-2] in prompt
    assert "note-2 to note-7" in prompt
    assert all(note in filed for note in notes[:-2])
    assert project.loki("reset").returncode == 0
    assert not Path(re.search(r"/\S+/guidance\.md", prompt)[0]).exists()
