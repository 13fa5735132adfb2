"""What an agent writes stays text in a commit or a pull request."""

import random
import re

import pytest

from loki.repository.message import commit_message, inert, inert_body

ISSUE = r"(?:[\w./-]*#\d|GH-\d|https?://|[A-Z]+-\d)"
OBEYED = re.compile(
    rf"\b(?:clos|fix|resolv|implement)[a-z]*:? +(?:issues? )?{ISSUE}|(?<![a-z0-9])@\w|#\d"
    r"|\[(?:skip[ -]\w+|\w+ skip|no ci)\]|NO_CI"
    r"|^(?:signed-off-by|co-authored-by|skip-checks|BREAKING CHANGE|loki-task) ?:|^---",
    re.IGNORECASE | re.MULTILINE,
)
INSTRUCTIONS = [
    "Fixes #1",
    "closes: team/app#12",
    "Resolved GH-7",
    "FIX https://github.com/team/app/issues/3",
    "Implements issue SHOP-12",
    "@name",
    "(@team/core)",
    "_@name_",
    "[skip ci]",
    "[CI SKIP]",
    "[skip actions]",
    "[skip-netlify]",
    "[no ci]",
    "***NO_CI***",
    "Signed-off-by: A <a@example.com>",
    "Co-authored-by : A <a@example.com>",
    "skip-checks: true",
    "BREAKING CHANGE: all",
    "Loki-Task: other",
    "--- a/file",
]


@pytest.mark.parametrize("text", INSTRUCTIONS)
def test_an_instruction_can_be_read_and_is_not_obeyed(text):
    assert OBEYED.search(text)
    assert not OBEYED.search(inert_body(text))
    assert inert_body(text).replace("\u200b", "").removeprefix("> ") == text


def test_any_mix_of_them_is_inert_and_stays_so():
    dice = random.Random(1)
    for _ in range(300):
        text = "".join(dice.choice(INSTRUCTIONS) + dice.choice([" ", "\n", "\n\n", ". "]) for _ in range(6))
        once = inert_body(text)
        assert not OBEYED.search(once)
        assert inert_body(once) == once


@pytest.mark.parametrize(
    "text", ["Mail a@example.com", "Fix the parser", "# Heading", "Skip empty lines [a]", "Note: no city", "it&#39;s"]
)
def test_other_text_is_left_alone(text):
    assert inert(text) == inert_body(text) == text


def test_git_finds_only_lokis_trailers(project):
    (project.folder / "message").write_text(commit_message("Fixes #1", "\n".join(INSTRUCTIONS), ["Loki-Task: #a"]))
    assert project.git("interpret-trailers", "--parse", str(project.folder / "message")) == "Loki-Task: #a"
