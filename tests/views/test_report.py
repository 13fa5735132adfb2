import pytest
from markdown_it import MarkdownIt

from loki.contract.report import RequirementResult
from loki.contract.session import Check, Note
from loki.views.markdown import report_markdown
from loki.views.report import full, short
from loki.views.timeline import timeline
from tests.views.samples import START, report, spans, task, text


def test_the_outcome_comes_first_and_each_requirement_has_its_proof():
    requirements = [
        RequirementResult(id="R1", text="Stores notes", tasks=["a"], standing="proved", evidence="test_store.py"),
        RequirementResult(id="R2", text="Exports", tasks=["b"], standing="not-met", evidence="no exporter"),
    ]
    tasks = [task("a", "completed", (0, 9), commit="1234567890"), task("b", "failed", error="The check is red.")]
    account = report(tasks, requirements, state="failed")
    for form in (text(full(account, 80, None), 80), report_markdown(account).replace("*", "").replace("`", "")):
        assert form.startswith("✗ Failed: 1 of 2 tasks landed on loki/abcd1234, 1 failed")
        for wanted in ("proved: test_store.py", "a 1234567", "not met: no exporter", "is red"):
            assert wanted in form


@pytest.mark.parametrize(
    "odd",
    [
        "<img src=x>",
        "![a](b) [c](d)",
        "a | b",
        "**a** _b_ ~~c~~",
        "# a",
        "1. a",
        "```",
        "`a` b",
        "&amp; \\*",
        "> a",
        "---",
    ],
)
def test_text_stays_text_in_markdown(odd):
    def tokens(value):
        account = report(
            [task(value, "completed", (0, 9), title=value, check=value, error=value)],
            [RequirementResult(id="R1", text=value, tasks=[value], evidence=value, proof=value)],
            notes=[Note(id="note-1", text=value, task_id=None, created_at=START, receipts={value: "delivered"})],
            checks=[Check(command=value, passed=True)],
        )
        parsed = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(report_markdown(account))
        return [each for token in parsed for each in token.children or [token]]

    found, usual = tokens(odd), tokens("plain")
    assert [each.type for each in found] == [each.type for each in usual]
    shown = [mine.content for mine, theirs in zip(found, usual, strict=True) if "plain" in theirs.content]
    assert shown
    assert all(odd in content for content in shown)


def test_a_pull_request_mentions_nobody_and_closes_nothing():
    body = report_markdown(report([task("a", title="Fixes #12 for @someone")]))
    assert "#12" not in body and "@someone" not in body and "someone" in body


def test_the_timeline_shows_parallel_work_and_waiting_and_shortens_a_night():
    tasks = [
        task("a", "completed", (0, 10)),
        task("b", "completed", (10, 20), depends_on=["a"]),
        task("c", "completed", (10, 20)),
        task("d", "completed", (50_000, 50_010), depends_on=["b"]),
    ]
    lines = text(timeline(report(tasks), 50)).splitlines()
    assert [line.split()[2] for line in lines[:4]] == [
        "██████████",
        "··········██████████",
        "──────────██████████",
        "····················───██████████",
    ]
    assert "shortened" in lines[-1]


def test_a_gap_in_a_task_is_drawn_as_waiting():
    tasks = [task("a", "completed", (0, 30), spans=spans((0, 10), (20, 30))), task("b", "completed", (0, 30))]
    assert text(timeline(report(tasks), 47)).split()[2:4] == ["█" * 10 + "·" * 10 + "█" * 10, "20s"]


def ending(tasks, state, reason, commands=()):
    met = [RequirementResult(id="R1", text="Stores", standing="proved")]
    account = report(tasks, met, state, checks=[Check(command="make", passed=True)])
    account.status.session.reason = reason
    account.next_commands = commands
    return text(short(account, None, None)).strip()


def test_only_a_completed_session_boasts():
    done = [task("a", "completed", (0, 9))]
    assert "1 requirement: 1 proved · 1 of 1 check passed" in ending(done, "completed", None)
    stopped = ending(done, "stopped", "Stopped by the user.")
    assert stopped.startswith("■ Stopped by the user.\n  1 task landed so far") and "1 of 1" not in stopped
    assert ending([], "failed", "No plan.") == "✗ Failed: No plan.\n  cost unknown"


def test_a_failure_is_told_once_and_keeps_its_hint():
    error = "The check is red.\n" + "noise\n" * 99 + "To allow a path, add it."
    said = ending([task("bad", "failed", error=error)], "failed", "Task bad did not land: The check is red.")
    assert said.count("The check is red.") == 1 and "To allow a path, add it." in said


def test_any_command_can_come_next():
    said = ending([], "failed", "No.", ["make", "git merge x", "loki diff"])
    assert said.endswith("Next\n  make\n  git merge x\n  loki diff  # see the change")


def test_a_failure_shows_its_error_rather_than_the_end_of_a_stack_trace():
    error = "The check is red.\nAssertionError: 1 == 2\n" + "at x (a.js)\n" * 9 + "}\nNode.js v20"
    said = ending([task("bad", "failed", error=error)], "failed", "Task bad did not land: The check is red.")
    assert "AssertionError: 1 == 2" in said and "Node.js" not in said


def test_the_summary_shows_what_a_node_test_threw():
    error = (
        "failed\n# Error: no magic\n#   at run (a.js:1)\nerror: 'test failed'\ncode: 'ERR_TEST_FAILURE'\n" + "# 0\n" * 3
    )
    assert "Error: no magic" in text(short(report([task("a", "failed", error=error)], state="failed"), 80, None))
