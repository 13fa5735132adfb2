import pytest
from markdown_it import MarkdownIt

from loki.contract.report import RequirementResult
from loki.contract.session import Check, Note
from loki.views.markdown import report_markdown
from loki.views.report import full
from loki.views.timeline import timeline
from tests.views.samples import START, report, task, text


def test_the_outcome_comes_first_and_each_requirement_has_its_proof():
    requirements = [
        RequirementResult(id="R1", text="Stores notes", tasks=["a"], met=True, evidence="test_store.py"),
        RequirementResult(id="R2", text="Exports", tasks=["b"], met=False, evidence="no exporter"),
    ]
    tasks = [task("a", "completed", (0, 9), commit="1234567890"), task("b", "failed", error="The check is red.")]
    account = report(tasks, requirements, state="failed")
    for form in (text(full(account, 80, None), 80), report_markdown(account).replace("*", "").replace("`", "")):
        assert form.startswith("✗ Failed: 1 of 2 tasks landed on loki/abcd1234, 1 failed")
        for wanted in ("1 of 2 requirements met", "met: test_store.py", "a 1234567", "not met: no exporter", "is red"):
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
            [RequirementResult(id="R1", text=value, tasks=[value], met=True, evidence=value)],
            notes=[Note(id="note-1", text=value, task_id=None, created_at=START, receipts={value: "delivered"})],
            checks=[Check(command=value, passed=True)],
        )
        parsed = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(report_markdown(account))
        return [each for token in parsed for each in token.children or [token]]

    found, usual = tokens(odd), tokens("plain")
    assert [each.type for each in found] == [each.type for each in usual]
    assert all(odd in mine.content for mine, theirs in zip(found, usual, strict=True) if "plain" in theirs.content)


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
