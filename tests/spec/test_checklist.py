"""Markdown: list or prose, what becomes a task, and in which order."""

import pytest

from tests.spec.reading import body, graph, read, refusal, tasks

SHOP = """\
# Shop

A small shop.

## Basket

Keep prices in cents.

- [x] Make the page
  - [ ] and its footer
- [ ] Add items to the basket, in a sentence that
  is wrapped
  - at most 99
    - [x] of each
- [ ] 404

Checkpoint: it sells.

## Later

- [-] 支付
"""


def test_a_checklist_keeps_its_words_and_its_order():
    reading = read(SHOP, mode="import")
    add, missing, pay = reading.plan.tasks
    assert reading.summary == "Read tasks.md as a Markdown checklist: 3 tasks to do, 1 already done."
    assert graph(SHOP, mode="import") == {"2": "", "3": "2", "4": "3"}
    assert (add.title, missing.title) == ("Add items to the basket, in a sentence that is wrapped", "404")
    assert body(add) == "- at most 99\n  - [x] of each"
    assert add.description.endswith("Shop > Basket\n\nKeep prices in cents.\n\nCheckpoint: it sells.")
    assert pay.title == "支付" and "cents" not in pay.description
    assert "A small shop." in reading.text and "- [x] 1 Make the page" in reading.text and "404" not in reading.text
    assert "Left out as finished, though a subtask is still open: 1." in reading.notices


@pytest.mark.parametrize(
    "data",
    [
        *(SHOP.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        *(
            SHOP.replace(*change).encode()
            for change in [
                ("\n", "\r\n"),
                ("\n", "\r"),
                ("\n", "  \n"),
                ("  ", "\t"),
                ("  ", "    "),
                ("  ", "\xa0\xa0"),
                *(("- ", f"{bullet} ") for bullet in "*+•\u2013"),
                *(("- [", f"{marker}[") for marker in ("1. ", "12) ", "-", "-\t", "")),
                *(("[ ]", box) for box in ("[]", "[\xa0]", "☐")),
                *(("[x]", box) for box in ("[X]", "[ x]", "[✓]", "☑")),
            ]
        ),
    ],
    ids=lambda data: "",
)
def test_however_it_was_saved_the_result_is_the_same(data):
    saved = read(data, "TASKS.MD", mode="import")
    assert saved.model_dump(exclude={"summary", "files"}) == read(SHOP, mode="import").model_dump(
        exclude={"summary", "files"}
    )


def test_boxes_in_code_comments_and_links_are_no_tasks():
    text = """
        ---
        title: x
        ---
        - [ ] Real
          ```md
          * [ ] sample
          ```
        - [x](https://example.com)
        <!--
        - [ ] not now
        -->
        <details>
        - [ ] Folded
        - [ ] Also real
        """
    found = tasks(text, mode="import")
    assert [task.title for task in found.values()] == ["Real", "Folded", "Also real"]
    assert body(found["1"]) == "```md\n* [ ] sample\n```"
    assert read(text, mode="import").notices == ["Checkboxes in code or comments are not tasks: see line 5, 9."]


def test_a_plain_bullet_is_the_context_of_its_boxes():
    task = tasks("- Backend\n  - [ ] Model\n  - [ ] Route\n")["2"]
    assert task.title == "Route" and task.description.endswith("Backend")


def test_a_long_title_is_whole_in_the_description():
    task = tasks(f"- [ ] {'word ' * 100}end")["1"]
    assert len(task.title) == 200 and body(task) == f"{'word ' * 100}end"


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ("Build a shop.", "plan"),
        ("{{name}} needs a shop.", "plan"),
        ("tasks:\n- make it\n- ship it", "plan"),
        ("A shop.\n## Acceptance Criteria\n- [ ] Fast\n- [ ] Small\n- [ ] Red", "plan"),
        ("### US-001\n**Acceptance criteria:**\n- [ ] Fast\n- [ ] Small", "plan"),
        ("Words.\n" * 9 + "- [ ] Deliver\n- [x] Agree", "plan"),
        ("Words.\n" * 9 + "- [ ] FR-001 a\n- [ ] FR-002 b\n- [ ] FR-003 c", "plan"),
        ("Words.\n" * 9 + "- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c", "import"),
        ("- [ ] One", "import"),
    ],
)
def test_list_or_prose(text, mode):
    reading = read(text)
    assert reading.mode == mode
    assert (reading.text == text and not reading.plan) == (mode == "plan")


def test_the_guess_can_be_overruled():
    assert read(SHOP, mode="plan").text == SHOP and not read(SHOP, mode="plan").plan
    assert graph("Words.\n" * 9 + "- [ ] Deliver", mode="import") == {"1": ""}
    assert graph("1. Make it\n2. Ship it", mode="import") == {"1": "", "2": "1"}
    assert "no list to import" in refusal("Words.", mode="import")


def test_a_finished_list_says_so():
    reading = read("- [x] One\n- [x] Two")
    assert reading.plan.tasks == [] and reading.already_done == 2 and "nothing is left to do" in reading.summary


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["**T001** a", "[T002] b", "T-003: c", "T003a d"], {"T001": "a", "T002": "b", "T-003": "c", "T003a": "d"}),
        (["1.1 a", "1.10 b", "**2.1 c**"], {"1.1": "a", "1.10": "b", "2.1": "**c**"}),
        (["S3 bucket", "3.11 support", "docs"], {"1": "S3 bucket", "2": "3.11 support", "3": "docs"}),
        (["P1 a", "P1 b", "P2 c"], {"1": "P1 a", "2": "P1 b", "3": "P2 c"}),
        (["2. a", "b", "3. c"], {"2": "a", "task-2": "b", "3": "c"}),
    ],
)
def test_ids(lines, expected):
    found = tasks("".join(f"- [ ] {line}\n" for line in lines))
    assert {id: task.title for id, task in found.items()} == expected


def test_numbers_that_restart_under_each_heading_are_no_ids():
    text = "# A\n- [ ] 1. a\n- [ ] 2. b\n# B\n- [ ] 1. c\n- [ ] 2. d"
    assert list(tasks(text, mode="import")) == ["1", "2", "3", "4"]


def test_subtasks_nest_by_number():
    text = "- [x] 1. Store\n- [x] 1.1 Types\n- [ ] 2. Logic\n- [x] 2.1 Add\n- [ ]* 2.2 Remove\n- [ ]\\* 3. Extra"
    assert graph(text) == {"2": "", "3": "2"} and read(text).already_done == 1
    assert body(tasks(text)["2"]) == "- [x] 2.1 Add\n- [ ] (optional) 2.2 Remove"
    assert read(text).notices == ["1 optional task will run: 3."]


def test_parallel_marks_phases_files_and_stated_dependencies():
    text = """
        ## Phase 1
        - [ ] T001 Scaffold
        - [ ] T002 [P] Users in src/models.py per plan.md
        - [ ] T003 [P] [US1] Styles in app.css per plan.md
        - [ ] T004 [P] Orders in `src/models.py`
        - [x] T005 [P] Logo (depends on T003)
        - [ ] T006 [P] Header
          - **Depends on**: T005
        - [ ] T007 [P] Footer
        ## Phase 2
        - [ ] T008 [P] Readme
        - [ ] T009 [P] Guide
        ## Dependencies
        - T008 (readme) blocks T009
        ## Validation Checklist
        - [ ] Each task names a file
        """
    first = "T002 T003 T004 T006 T007"
    assert graph(text) == {
        "T001": "",
        "T002": "T001",
        "T003": "T001",
        "T004": "T002",
        "T006": "T001 T003",
        "T007": "T001",
        "T008": first,
        "T009": "T008",
    }
    assert tasks(text)["T003"].title == "[US1] Styles in app.css per plan.md"
    assert "Validation Checklist" in read(text).notices[0] and "Each task names a file" in read(text).text


def test_a_range_and_a_dependency_on_a_later_task():
    text = "- [ ] T01 a (depends on T02-T04)\n- [ ] T02 [P] b\n- [ ] T03 [P] c\n- [ ] T04 [P] d\n- [ ] T05 e"
    assert graph(text) == {"T01": "T02 T03 T04", "T02": "", "T03": "", "T04": "", "T05": "T01"}


def test_a_box_without_an_id_among_ids_is_not_lost():
    text = "- [ ] T001 a\n- [ ] T002 b\n- [ ] T003 c\n## Follow-ups\n- [ ] d"
    assert read(text).text == text
    assert list(tasks(text, mode="import")) == ["T001", "T002", "T003", "4"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- [ ] T001 a\n- [ ] T001 b", "tasks.md, line 2: the id `T001` is used twice"),
        ("- [ ] T001 a\n- [ ] T002 b (depends on T009)", "line 2: task `T002` depends on `T009`, which is not a task"),
        ("- [ ] T001 a (depends on T002)\n- [ ] T002 b (depends on T001)", "form a cycle: T001 -> T002 -> T001"),
        ("".join(f"{'  ' * n}- [ ] a\n" for n in range(60)), "nested too deeply"),
        ("- [ ] a\n" + "b\n" * 100_000, "limit of 100,000 lines"),
        ("- [ ] a\n" * 5001, "limit of 5,000 tasks"),
        ("".join(f"- [ ] T{n:04} a (depends on T0000-T{n:04})\n" for n in range(900)), "250,000 dependencies"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, message):
    assert message in refusal(text)


def test_wide_phases_stay_apart_with_few_edges_and_little_context():
    phase = "# Phase {0}\n" + "Prose. " * 2000 + "\n" + "".join(f"- [ ] T{{0}}{n:03} [P] a\n" for n in range(300))
    found = tasks(phase.format(1) + phase.format(2))
    assert len(found["T2000"].depends_on) == 300 and found["T2299"].depends_on == ["T2000"]
    assert sum(len(task.depends_on) for task in found.values()) == 599
    assert max(len(task.description) for task in found.values()) < 1000
