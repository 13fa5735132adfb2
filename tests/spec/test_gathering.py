"""A spec of several files: which belong to it, and which of them is the list."""

import pytest

from loki import LokiError
from tests.spec.reading import read_files
from tests.spec.samples import PNG, paragraph, word

LIST = "- [ ] 1. Lend\n  - _Requirements: 1.1_\n- [ ] 2. Renew\n"


def names(project, reading):
    return [path.removeprefix(f"{project.root}/") for path in reading.files]


@pytest.mark.parametrize(
    "companions",
    [
        ["requirements.md", "Design.md"],
        ["spec.md", "plan.md", "data-model.md", "contracts/api.yaml"],
        ["proposal.md", "specs/loans/spec.md"],
    ],
)
def test_a_list_comes_with_its_companions(project, companions):
    project.write({".gitignore": ".kiro\n", ".kiro/a/tasks.md": LIST, ".kiro/a/diary.md": "Dear diary"})
    project.write({f".kiro/a/{name}": f"Words of {name}" for name in companions})
    for mode in (None, "plan"):
        reading = read_files(project, ".kiro/a/tasks.md", mode=mode)
        assert names(project, reading) == [f".kiro/a/{name}" for name in ("tasks.md", *companions)]
        assert all(f'<file name=".kiro/a/{name}">\nWords of {name}\n</file>' in reading.text for name in companions)
        assert ("Renew" in reading.text) == (mode == "plan") and companions[0] in reading.summary


def test_what_a_spec_points_to_is_part_of_it(project):
    committed = ["docs/rules.md", "docs/far.md", "api.yaml", "README.md", "lib.py", "requirements.txt"]
    project.commit({name: f"Words of {name}, see [more](far.md)" for name in committed})
    prd = """Follow docs/rules.md, #[[file:api.yaml]] and [the fees](<docs/our fees.md#late>). 请看sample.csv文件.
        Update README.md, `lib.py` and requirements.txt. See [gone](gone.md) and [a site](https://example.com/a.md).
        <img src="shots/home%20page.png"> [[notes]] [large](large.json) "Old terms.docx"."""
    project.write({"prd.md": prd, "docs/our fees.md": "![](chart.png) [back](../prd.md)", "sample.csv": "a,b"})
    project.write({"notes.md": "Notes", "large.json": " " * 30_000, "shots/home page.png": "1", "docs/chart.png": "2"})
    (project.root / "Old terms.docx").write_bytes(word(paragraph("Two weeks")))
    reading = read_files(project, "prd.md")
    assert set(names(project, reading)) == {
        *("prd.md", "docs/rules.md", "api.yaml", "docs/our fees.md", "docs/chart.png", "sample.csv"),
        *("shots/home page.png", "notes.md", "large.json", "Old terms.docx"),
    }
    assert set(reading.attachments) == {"docs--chart.png", "shots--home_page.png", "large.json"}
    assert '<file name="Old terms.docx" for-reference-from="prd.md">\nTwo weeks\n' in reading.text
    assert reading.notices == ["The spec links to files that do not exist: gone.md."]


def test_what_loki_cannot_read_is_handed_over_unless_it_must_be_read(empty):
    empty.write({"prd.md": "See old.txt.", "all/prd.md": "Lend"})
    for name in ("old.txt", "fees.xlsx", "all/design.md"):
        (empty.root / name).write_bytes(b"caf\xe9")
    assert set(read_files(empty, "prd.md", "fees.xlsx").attachments) == {"old.txt", "fees.xlsx"}
    with pytest.raises(LokiError, match=r"all/design\.md, line 1: the text is not UTF-8"):
        read_files(empty, "all")


def test_long_references_stay_out_of_the_prompts(empty):
    empty.write({"prd.md": "See a.md, b.md and c.md.", "a.md": "a" * 40_000, "b.md": "b" * 40_000, "c.md": "Short"})
    reading = read_files(empty, "prd.md")
    assert reading.attachments == {"b.md": b"b" * 40_000}
    assert "a" * 40_000 in reading.text and "Short" in reading.text and "bb" not in reading.text


def test_a_spec_cannot_have_private_files_sent_to_a_model(project):
    private = [".env", "config/local.yml", "credentials.json", "server.pem", ".ssh/config", "../home/diary.md"]
    project.write({".gitignore": "local.yml\n"} | dict.fromkeys(private, "hunter2"))
    (project.root / "innocent.md").symlink_to(project.home / "diary.md")
    (project.home / "shot.png").write_bytes(PNG)
    targets = [*private, "innocent.md", ".git/config", project.home / "shot.png"]
    project.write({"prd.md": " ".join(f"[a]({target})" for target in targets), "all/prd.md": "Lend"})
    reading = read_files(project, "prd.md")
    assert "hunter2" not in reading.text and reading.attachments == {"shot.png": PNG} and len(reading.files) == 2
    assert "name it with the spec" in reading.notices[0] and "config/local.yml" in reading.notices[0]
    assert "hunter2" in read_files(project, "prd.md", "config/local.yml").text

    project.write({"all/.env": "hunter2", "all/local.yml": "hunter2"})
    (project.root / "all/link.md").symlink_to(project.home / "diary.md")
    assert names(project, read_files(project, "all")) == ["all/prd.md"]


def test_the_files_that_an_issue_names_are_not_opened(project):
    project.write({"notes.md": "Mine", "issues.json": '[{"number": 1, "title": "[a](notes.md)", "state": "OPEN"}]'})
    for mode in (None, "plan"):
        assert names(project, read_files(project, "issues.json", mode=mode)) == ["issues.json"]


@pytest.mark.parametrize(
    ("given", "imported"),
    [
        (["a"], True),
        (["a/notes.md", "a/tasks.md", "a/notes.md"], True),
        (["c/prd.md", "own.yaml"], True),
        (["a", "b"], False),
        (["a", "c"], False),
        (["c"], False),
        (["c/prd.md", "c/todo.md"], False),
    ],
)
def test_a_list_is_imported_only_if_it_speaks_for_all_the_files(empty, given, imported):
    empty.write(
        {"a/tasks.md": LIST, "a/notes.md": "Notes", "a/checks/list.md": "- [ ] Is it clear", "b/tasks.md": LIST}
    )
    empty.write({"c/prd.md": "A library", "c/todo.md": "- [ ] Buy a domain", "own.yaml": "tasks: [{title: Lend}]"})
    reading = read_files(empty, *given)
    assert (reading.mode == "import") == imported
    assert len(set(reading.files)) == len(reading.files)
    assert ("Notes" if given[0][0] == "a" else "A library") in reading.text


def test_import_needs_one_list_among_the_files(empty):
    empty.write({"prd.md": "A library", "todo.md": "Words\n- [ ] Lend", "tasks.md": LIST, "more/tasks.md": LIST})
    assert [task.title for task in read_files(empty, "prd.md", "todo.md", mode="import").plan.tasks] == ["Lend"]
    with pytest.raises(LokiError, match=r"several: tasks\.md, more/tasks\.md"):
        read_files(empty, "tasks.md", "more", mode="import")


def test_a_task_file_may_name_several_files_and_keeps_their_pictures_beside_a_background(empty):
    empty.write({"a.md": "Lend ![](a.png)", "more/b.md": "Renew", "a.png": "1"})
    empty.write({"t.yaml": "spec: [a.md, more]\ntasks: []", "u.yaml": "spec: [a.md, gone]\nbackground: Hi\ntasks: []"})
    assert names(empty, read_files(empty, "t.yaml")) == ["t.yaml", "a.md", "more/b.md", "a.png"]
    reading = read_files(empty, "u.yaml")
    assert (reading.text, reading.attachments) == ("Hi", {"a.png": b"1"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"home.png": "1", "blank.md": " "}, "There is no text in all"),
        ({f"{n}.md": "a" for n in range(201)}, "limit of 200 files"),
        ({f"{n}.md": "a" * 2_000_000 for n in range(3)}, "limit of 5 MB"),
        ({f"{n}.png": "a" * 17_000_000 for n in range(3)}, "limit of 50 MB"),
        ({"tasks.json": '{"tasks": [', "prd.md": "Lend"}, "all/tasks.json, line 1: the JSON is broken"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(empty, files, message):
    empty.write({f"all/{name}": text for name, text in files.items()})
    with pytest.raises(LokiError, match=message):
        read_files(empty, "all")
