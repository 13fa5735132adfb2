"""JSON and YAML: Loki's own file, other tools' lists, and files that are no spec at all."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.spec.reading import graph, read, refusal, tasks


def story(id, priority, **more):
    return {"id": id, "title": f"Do {id}", "priority": priority, "passes": False, **more}


def test_ralph_stories_run_by_priority():
    stories = [story("b", 2, acceptanceCriteria=["Fast"], notes="Hm"), story("a", 0), story("c", 1, passes=True)]
    file = {"description": "A shop.", "userStories": [*stories, story("d", 2)]}
    assert graph(file) == {"a": "", "b": "a", "d": "b"}
    assert tasks(file)["b"].description == "Acceptance criteria:\n- Fast\n\nNotes: Hm"
    assert (read(file).text, read(file).already_done) == ("A shop.\n\n- [x] c Do c", 1)


def test_stated_dependencies_replace_the_order_and_pass_through_finished_items():
    stories = [
        story("a", 1, dependsOn=["b"]),
        story("b", 1, dependsOn=["c"], passes=True),
        story("c", 1),
        story("d", 2),
    ]
    assert graph({"userStories": stories}) == {"a": "c", "c": "", "d": ""}


def test_a_bare_array_without_ids_or_titles():
    found = tasks([{"description": "One", "complete": True}, {"description": "Two", "steps": ["x"], "complete": False}])
    assert [(task.id, task.title, task.description) for task in found.values()] == [("2", "Two", "Steps:\n- x")]


def test_ralphy_groups():
    groups = [0, 10, 2, 10, 2, "", 0]
    text = "tasks:\n" + "".join(f"- {{title: a, completed: no, parallel_group: {group} }}\n" for group in groups)
    assert graph(text, None) == {"1": "", "3": "1", "5": "1", "2": "3 5", "4": "3 5", "6": "2 4", "7": "6"}


def test_task_master():
    steps = [{"id": 1, "title": "Step", "status": "done"}, {"id": 2, "title": "Next", "dependencies": [1]}]
    listed = [
        {"id": 1, "title": "A", "status": "completed", "dependencies": [99], "subtasks": steps},
        {"id": "2", "title": "B", "status": "in-progress", "priority": "low", "subtasks": steps, "testStrategy": "Run"},
        {"id": 3, "title": "C", "status": "cancelled", "dependencies": [2]},
        {"id": 4, "title": "D", "status": "deferred", "priority": "critical", "dependencies": ["1", 3]},
        {"id": 5, "title": "E", "status": "pending", "dependencies": ["2.1"]},
    ]
    file = {"tasks": listed}
    assert graph(file) == {"2": "", "4": "2", "5": "2"} and read(file).already_done == 1
    assert [task.priority for task in tasks(file).values()] == [3, 0, 2]
    assert tasks(file)["2"].description == "Test strategy: Run\n\nSubtasks:\n- [x] 1 Step\n- [ ] 2 Next (after 1)"
    assert [notice.rpartition(": ")[2] for notice in read(file).notices] == ["4 (deferred).", "1.", "3."]


def test_tags():
    one, two, none = ({"tasks": [{"id": id, "title": "A"} for id in ids]} for ids in ([1], [2], []))
    assert list(tasks({"api": two, "master": one})) == ["1"]
    assert "api" in read({"api": two, "master": one}).notices[0]
    assert list(tasks({"api": two, "master": one}, tag="api")) == list(tasks({"master": none, "api": two})) == ["2"]
    assert "Choose one with `--tag`: api, web." in refusal({"api": one, "web": two})
    assert "no tag `x`" in refusal({"api": one}, tag="x")
    assert "`--tag` is for" in refusal(one, tag="x")


def test_lokis_own_file_runs_as_written():
    text = """
        version: 1
        checks: make test
        tasks:
          - title: |
              First
              and more
            description:
          - {title: Second, depends_on: 1, priority: -1, estimate: 2.5, check: true, landsWithNext: yes}
          - title: Third
        """
    plan = read(text, "plan.txt").plan
    first, second, _ = plan.tasks
    assert graph(text, "PLAN.YML") == {"1": "", "2": "1", "3": ""} and plan.checks == ["make test"]
    assert (first.title, first.description) == ("First", "and more")
    assert (second.priority, second.estimate, second.check, second.lands_with_next) == (-1, 2.5, "true", True)


@pytest.mark.parametrize("word", ["no", "On", "1.10", "010", "0x1F", "1e3", "12:30", "2024-01-02", "1_000"])
def test_yaml_leaves_words_as_they_are(word):
    found = tasks(f"tasks:\n- id: {word}\n  title: {word}\n- title: b\n  dependsOn:\n  - {word}", "t.yaml")
    assert found[word].title == word and found["2"].depends_on == [word]


def test_tabs_key_order_and_a_fence_around_it_all_change_nothing():
    text = "tasks:\n  - title: a\n    status: new\n    notes: n\n    details: d\n"
    swapped = "tasks:\n- {details: d, notes: n, status: new, title: a}"
    for other in (text.replace("  ", "\t"), swapped, f"```yaml\n{text}```\n"):
        assert tasks(other, "t.yaml") == tasks(text, "t.yaml")


def test_json_leaves_numbers_as_they_are():
    assert tasks('{"tasks": [{"id": 1.10, "title": 404}, {"id": 1.1, "title": "b"}]}', "x.md")["1.10"].title == "404"


def test_anchors_and_merges_work_and_a_cut_title_is_noticed():
    reading = read("tasks:\n- &a {title: A, priority: 3}\n- <<: *a\n  title: Fix #12", "t.yaml")
    assert [(task.title, task.priority) for task in reading.plan.tasks] == [("A", 3), ("Fix", 3)]
    assert "line 4" in reading.notices[0]


def test_the_spec_key_names_the_background(tmp_path):
    (tmp_path / "prd.md").write_bytes(b"\xef\xbb\xbfBuild it.\r\n")
    (tmp_path / "big.md").write_bytes(b"x" * 5_000_001)
    text, path = "spec: {}\ntasks: []", tmp_path / "t.yaml"
    assert read(text.format("prd.md"), path).text == "Build it.\n"
    assert "line 1: its spec `gone.md` cannot be used: there is no such file" in refusal(text.format("gone.md"), path)
    assert "5 MB" in refusal(text.format("big.md"), path)
    assert "by its path" in refusal(text.format("prd.md"), None)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.yaml", "tasks:\n- title: a\n  dependson: [b]", "t.yaml, line 3: unknown key `tasks[0].dependson` (did you"),
        ("t.yaml", "tasks:\n- title: a\n  status: x\n  dependOn: [b]", "line 4: unknown key `dependOn` (did you mean"),
        ("t.yaml", "checks: [x]\ntasks:\n- title: a\n  dependencies: []", "(did you mean `dependsOn`?)"),
        ("t.yaml", "tasks:\n- title: a\n  dependsOn: []\n  depends_on: [b]", "line 4"),
        ("t.yaml", "tasks:\n- title: a\n- id: b", "line 3: `tasks[1].title` is missing"),
        ("t.yaml", "tasks:\n- title: a\n  title: b", "line 3: the key `title` is given twice"),
        ("t.yaml", "tasks:\n- title: a\n  check: ! grep x y", "line 3: YAML takes `!` for a tag"),
        ("t.yaml", "tasks:\n- title: a\n  completed: maybe", "line 3: `completed` must be true or false"),
        ("t.yaml", "tasks:\n- id: a\n  title:\xa0a\n  check: b", "line 3: YAML has a tab or a no-break space"),
        ("t.yaml", "tasks: []\n---\ntasks: []", "line 3: a second YAML document"),
        ("t.yaml", "tasks: &a [*a]", "names no finished anchor"),
        ("t.yaml", "task:\n- title: a", "is `task` meant"),
        ("t.yaml", BOMB, "expands beyond the limit"),
        ("t.yaml", "tasks:\n" + "- " * 60 + "a", "line 2: it is nested too deeply"),
        (None, "tasks:\n- title: a: b", "standard input, line 2: the YAML is broken"),
        ("t.json", '{"tasks": ' + "[" * 100_000, "nested too deeply"),
        ("t.md", '// A list\n{"tasks": [\n{"title": "a"},,\n]}', "line 3: the JSON is broken"),
        ("t.jsonl", '{"title": "a"}\n{"title": "b"\n{"title": "c"}', "line 3: the JSON is broken"),
        ("t.jsonl", '{"id": 1, "title": "a"}\n\n{"id": 1, "title": "b"}', "line 3: the id `1` is used twice"),
        ("t.json", '{"tasks": [\n{"title": "a"}\n{"title": "b"}]}', "line 3: the JSON is broken at column 1"),
        ("t.json", '{"tasks": [{"title": "a"},\n{"title": "a", "title": "b"}]}', "line 2: the key `title` is given"),
        ("t.json", '{"tasks": [{"title": "\\ud83d"}]}', "half of a character"),
        ("t.json", '{"tasks": [{"id": 1, "title": "a"},\n{"id": "1", "title": "b"}]}', "line 2: the id `1` is used"),
        ("t.json", '{"tasks": [\n{"title": "a", "dependsOn": [7]}]}', "line 2: task `1` depends on `7`, which is not"),
        ("t.json", '{"tasks": [\n{"title": "a", "dependencies": [1]}]}', "line 2: the dependencies form a cycle"),
        ("t.json", '{"tasks": [' + '{"title": "a"},' * 5000 + "{}]}", "limit of 5,000 tasks"),
        ("t.md", b" \r\n", "t.md: it is empty"),
        ("t.md", b"\x89PNG\r\n\x1a\n\0\0\0\r", "binary"),
        ("t.md", b"%PDF-1.7\n", "a PDF file"),
        ("t.md", b"PK\x03\x04", "a Word file"),
        ("t.md", b"one\ncaf\xe9", "line 2: the text is not UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_the_place_and_the_cause(name, content, message):
    assert message in refusal(content, name)


def test_json_and_plain_prose_load_no_other_parser():
    code = """if True:
        import sys
        from tests.spec.reading import read
        for data in b'{"tasks": [{"title": "a"}]}', b'[{"title": "a"}]', b"Build it.":
            read(data, None)
        print(sorted({"yaml", "markdown_it", "mammoth", "pypdf", "bs4"} & set(sys.modules)))"""
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", code], cwd=root, capture_output=True, text=True).stdout == "[]\n"
