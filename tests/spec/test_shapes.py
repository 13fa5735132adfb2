"""Markdown is imported only if it is beyond doubt a list of work, in whatever language it is written."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.reading import body, graph, read, tasks
from tests.spec.test_properties import quick

SPEC_KIT = "# Tasks: lending\nWords.\n## Phase 1: Setup\n- [x] T001 Scaffold\n## Phase 2: Loans\n- [ ] T002 Lend\n"
KIRO = "# 実装計画\n概要です。\n## タスク\n- [ ] 1. 貸す\n  - _要件: 1.1_\n- [-] 2. 返す\n"
OPENSPEC = "## 1. Model\n- [ ] 1.1 Add loans\n## 2. Pages\n- [ ] 2.1 List them\n## Notes\nWords.\n"

IMPORTED = {
    "a list under a title": ("list.md", "# Library\n\n- [ ] Lend\n  - for two weeks\n- [ ] Return", ["1", "2"]),
    "front matter and comments": ("list.md", "---\ntags: a\n---\n<!-- mine -->\n- [ ] Lend", ["1"]),
    "a TODO file in use": ("a.md", "# TODO\n## Loans\n- [x] Lend\n- [ ] Renew\n## Fines\n- [ ] Charge", ["2", "3"]),
    "Spec Kit": ("a.md", SPEC_KIT + "## Final Phase: Polish\n- [ ] T003 Tidy", ["T002", "T003"]),
    "Spec Kit with a ticked checklist": ("a.md", SPEC_KIT + "## Prüfliste\n- [x] Alles da", ["T002"]),
    "Kiro": ("a.md", KIRO, ["1", "2"]),
    "OpenSpec": ("tasks.md", OPENSPEC, ["1.1", "2.1"]),
}
PLANNED = {
    "questions with ids": (
        "prd.md",
        "Ein Verleih.\n## Offene Fragen\n- [ ] F1: Frist\n- [ ] F2: Gebühr\n- [ ] F3: Ort",
    ),
    "numbered questions": ("tasks.md", "Un prêt.\n## À décider\n- [ ] 1. Durée\n- [ ] 2. Frais\n- [ ] 3. Lieu"),
    "only questions": ("a.md", "# 质问\n- [ ] 借多久\uff1f"),
    "requirement ids": ("a.md", "# Library\n- [ ] LOAN-01: A member can borrow\n- [ ] LOAN-02: A member can renew"),
    "test cases that look like Spec Kit": ("prd.md", "A library.\n## Tests\n- [ ] T01 Lends\n- [ ] T02 Renews"),
    "a PRD with numbered sections": ("prd.md", "# Library\n## 1. Dentro\n- [ ] 1.1 Lend\n## 2. Fuera\n- [ ] 2.1 Sell"),
    "a decision that is ticked": ("prd.md", "Build a library.\n\n- [x] Use Postgres"),
    "words right below a ticked box": ("prd.md", "- [x] Use Postgres\nBuild a library."),
    "a spec in code blocks": ("prd.md", "# API\n```\nGET /loans\n```\n- [ ] Announce it"),
    "the title is the spec": ("prd.md", "# Build a library\n## Criteri\n- [ ] It is fast"),
    "two headings": ("a.md", "## 할 일\n- [ ] Lend\n## 하지 않을 일\n- [ ] Sell"),
    "a heading in the middle": ("a.md", "- [ ] Lend\n## 対象外\n- [ ] Sell"),
    "a label at the margin": ("a.md", "- [ ] Lend\nNiet doen:\n- [ ] Sell"),
    "bullets as headings": ("a.md", "- Ja\n  - [ ] Lend\n- Nej\n  - [ ] Sell"),
    "a TODO file with prose": ("a.md", "# TODO\n- [x] Lend\n## Never\nDo not build this.\n- [ ] Sell"),
    "steps under task headings": ("tasks.md", "### Task 1\n- [ ] Step 1: Code\n### Task 2\n- [ ] Step 1: Commit"),
    "a sign of no one meaning": ("a.md", "- [ ] Lend\n- [-] Sell"),
    "Spec Kit with open criteria": ("a.md", SPEC_KIT + "### Critères\n- [ ] It is fast"),
    "Spec Kit with tasks outside its phases": ("a.md", SPEC_KIT + "## Fora do escopo\n- [ ] T003 Sell"),
    "Spec Kit with an unknown box": ("a.md", SPEC_KIT + "- [WIP] T003 Renew"),
    "Kiro with a section of something else": ("a.md", KIRO + "## 対象外\n- [ ] 3. 売る"),
    "OpenSpec with a section of something else": ("tasks.md", OPENSPEC + "## Később\n- [ ] 3.1 Sell"),
    "boxes only in code": ("a.md", "Render this:\n```\n- [ ] Lend\n```"),
}


@pytest.mark.parametrize(("name", "text", "ids"), IMPORTED.values(), ids=IMPORTED)
def test_what_is_imported(name, text, ids):
    assert list(tasks(text, name)) == ids


@pytest.mark.parametrize(("name", "text"), PLANNED.values(), ids=PLANNED)
def test_what_goes_to_the_planner_goes_whole_and_with_the_reason(name, text):
    reading = read(text, name)
    assert (reading.mode, reading.text, reading.plan) == ("plan", text, None)
    assert "since" in reading.summary and "`--import`" in reading.summary


@quick
@given(
    st.lists(st.sampled_from(["- [ ] Lend", "- [x] Renew", "- [ ] Q1: Fee", "- [ ] R-02 Fine"]), min_size=1),
    st.text(st.characters(categories=["Lu", "Ll", "Lo"]), min_size=1),
    st.integers(0, 9),
)
def test_one_sentence_anywhere_sends_a_plain_checklist_to_the_planner(lines, sentence, place):
    lines.insert(place, f"\n{sentence}.\n")
    assert read("\n".join(lines)).mode == "plan"


def test_waves_order_the_subtasks_and_a_checkpoint_waits_for_all_above_it():
    text = """
        # Implementation Plan
        - [ ] 1. Loans
          - [x] 1.1 Model
          - [ ] 1.2 Lend in `loans.py`
          - [ ]* 1.3 Write unit tests for lending
        - [ ] 2. Fines
          - [ ] 2.1 Implement rates in `fines.py`
          - [ ] 2.2 Charge in `loans.py`
        - [ ] 3. Checkpoint
        - [ ] 4. Pages
          - [ ] 4.1 List
        ```json
        {"waves": [{"id": 0, "tasks": ["1.1"]}, {"id": 1, "tasks": ["1.2", "2.1", "2.2"]},
                   {"id": 2, "tasks": ["1.3"]}, {"id": 3, "tasks": ["4.1", "9.9"]}]}
        ```
        """
    assert graph(text) == {"1.2": "", "2.1": "", "2.2": "1.2", "1.3": "1.2 2.1 2.2", "3": "1.3", "4.1": "1.3 3"}
    assert tasks(text)["1.2"].description.endswith("Implementation Plan > 1. Loans")


@pytest.mark.parametrize("first_wave", ['"1", "1.1", "2"', '"1.1", "2"'])
def test_a_parent_with_work_of_its_own_stays_a_task(first_wave):
    text = "- [ ] 1. Loans\n  - Store them\n  - [ ] 1.1 Try it\n- [ ] 2. Fines\n"
    text += f'```\n{{"waves": [{{"tasks": [{first_wave}]}}]}}\n```'
    assert graph(text) == {"1": "", "1.1": "1", "2": ""}
    assert body(tasks(text)["1"]) == "- Store them\n\nLeave these to tasks of their own: 1.1 Try it"


@pytest.mark.parametrize("block", ['{"waves": 3}', '{"waves": [["1"]]}', '{"waves": [{"tasks": [{}]}]}', '"waves"'])
def test_a_block_that_is_not_kiros_leaves_the_files_order(block):
    assert graph(f"{KIRO}\n```json\n{block}\n```") == {"1": "", "2": "1"}


def test_round_marks_on_tasks_and_on_subtasks():
    text = """
        - [ ] 1. Store
        - [ ] 1.1 (P) Books
        - [ ] 1.2 (P) Members
        - [ ] 1.3 (P) Loans
          - _Depends: 1.1_
        - [ ] 2. (P) Import
        - [ ] 2.1 Parse
        - [ ] 3. (P) Export
        """
    assert graph(text) == {"1.1": "", "1.2": "", "1.3": "1.1", "2": "1.1 1.2 1.3", "3": "1.1 1.2 1.3"}
    assert tasks(text)["2"].title == "Import"
