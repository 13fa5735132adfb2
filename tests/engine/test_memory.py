"""The conversation: follow-ups, compaction, `context` and `reset`."""

import json

import pytest

from loki.contract.requests import LocalOptions
from loki.store.conversation import Conversation
from tests.kit.project import WRITE_OWN_FILE, reviewer


def follow_up(project, text, **options):
    project.client.prompt(text, options=LocalOptions(**options))
    return project.client.wait().session


def test_a_follow_up_builds_on_the_result_and_once_that_is_merged_on_head(project):
    project.agent(f"ls > seen-$name; {WRITE_OWN_FILE}")
    first = project.run(["a"], checks=["test -e main.py"]).session
    assert follow_up(project, "  add CSV export\nwith a header  ").id == first.id
    assert project.landed() == ["a", "prompt-1"] and "a.txt" in project.show("seen-prompt-1")
    prompt = project.prompts("prompt-1")[0]
    assert "Wrote a.txt" in prompt and "with a header" in prompt and "test -e main.py" in prompt

    project.client.merge()
    project.commit({"by-hand.txt": ""})
    assert follow_up(project, "and TSV").exit_code == 0
    assert "by-hand.txt" in project.show("seen-prompt-2")
    assert "+++ b/a.txt" not in project.client.diff().patch and "prompt-2.txt" in project.client.diff().stat


@pytest.mark.slow
def test_a_prompt_needs_no_session_and_may_be_planned(project):
    plan = {"tasks": [{"id": "x", "title": "X"}, {"id": "y", "title": "Y"}]}
    project.agent(
        f"[ $name = planner ] && {{ echo '{json.dumps(plan)}'; exit; }}; {reviewer('true')}; {WRITE_OWN_FILE}"
    )
    assert follow_up(project, "say hello").prd_path is None
    assert follow_up(project, "again", new=True).task_count == 1
    assert follow_up(project, "two things", mode="plan").exit_code == 0
    assert sorted(project.landed()) == ["prompt-1", "x", "y"] and "two things" in project.prompts("planner")[0]


def test_a_prompt_joins_a_running_session(project):
    project.agent(f"[ $name = a ] && await prompt-1; mark $name; {WRITE_OWN_FILE}")
    project.start(["a"])
    assert project.client.prompt("one more thing").launched is False
    assert project.client.wait().tasks.completed == 2


def test_context_is_what_the_next_agent_is_told(project):
    project.agent(f"mark $name; await go; {WRITE_OWN_FILE}")
    project.start(["a", "b"], jobs=1)
    project.marked("a")
    project.client.inject("be brief")
    project.client.pause(drain=True)
    project.mark("go")
    next(each for each in project.client.watch(interval=0.02) if each.status.tasks.completed)
    context = project.client.context()
    project.client.resume()
    project.client.wait()
    assert (context.task_id, context.prompt) == ("b", project.prompts("b")[0])
    assert [message.role for message in context.messages] == ["user", "assistant"]


def test_a_request_that_was_stored_just_before_a_crash_is_not_lost(project):
    project.run(["a"])
    state = next((project.home / "loki").glob("repos/*/*/state.json"))
    Conversation(state.with_name("conversation.jsonl")).add("request", "do more", "prompt-1")
    assert project.resume().session.exit_code == 0
    assert project.landed() == ["a", "prompt-1"]


def test_memory_stops_growing_and_keeps_the_users_words(tmp_path):
    path = tmp_path / "conversation.jsonl"
    conversation, sizes, before = Conversation(path), [], b""
    conversation.add("guidance", "use Postgres " * 500)
    for number in range(300):
        conversation.add("notes", f"decision {number:04} " * 60, f"t{number:04}")
        sizes.append(sum(len(message.text) for message in conversation.messages()))
        assert path.read_bytes().startswith(before)
        before = path.read_bytes()
    assert sizes[-1] == sizes[49]
    messages = Conversation(path).messages()
    assert messages == conversation.messages()
    assert messages[0].text == "use Postgres " * 500 and messages[-1].text == "decision 0299 " * 60
    assert messages[1].kind == "summary"


@pytest.mark.exhaustive
@pytest.mark.parametrize("how", ["squash", "rebase"])
def test_a_follow_up_builds_on_head_after_any_kind_of_merge(project, how):
    project.agent("case $name in a) echo one > a.txt;; *) echo more >> a.txt;; esac")
    project.run(["a"])
    project.commit({"other.txt": "x\n"})
    if how == "squash":
        project.git("merge", "--squash", project.branch)
        project.git("commit", "-qm", "Add a (#1)")
    else:
        project.git("cherry-pick", project.branch)
    follow_up(project, "add more")
    project.client.merge()
    assert "other.txt" in project.files() and (project.root / "a.txt").read_text() == "one\nmore\n"
