"""Lists of other tools in JSON: their states, their links, and when they are left to the planner."""

import json

import pytest

from tests.spec.reading import graph, read, refusal, tasks


def lines(*entries):
    return "\n".join(map(json.dumps, entries))


def bead(id, status="open", **links):
    typed = [{"issue_id": id, "depends_on_id": other, "type": kind.replace("_", "-")} for kind, other in links.items()]
    return {"id": id, "title": f"Do {id}", "status": status, "issue_type": "task", "dependencies": typed}


def issue(number, state="OPEN", **more):
    return {"number": number, "title": f"Do {number}", "state": state, **more}


def test_features_with_passes_are_a_ralph_list():
    features = [{"description": "Lend", "passes": True}, {"description": "Renew", "steps": ["Ask"], "passes": False}]
    assert read({"features": features}).summary.endswith("a Ralph list: 1 task to do, 1 already done.")
    with_statuses = json.dumps({"features": [{"name": "Lend", "status": "done"}, {"name": "Renew", "status": "new"}]})
    assert list(tasks(with_statuses, "feature_list.json")) == ["2"] and read(with_statuses, "prd.json").mode == "plan"


def test_comments_and_trailing_commas_change_nothing_and_stay_in_strings():
    task = {"title": "See http://a/* b */", "description": 'x,] "y" // z'}
    commented = f'// Mine\n{{ /* all\nof it */ "tasks": [{json.dumps(task)[:-1]},}}, // one\n],\n}}'
    assert tasks(commented, None) == tasks({"tasks": [task]})


def test_json_lines_are_an_array_even_if_there_is_one():
    entries = [{"title": "Lend", "done": True}, {"title": "Renew", "done": False}]
    assert tasks(lines(*entries), None) == tasks(entries)
    assert tasks(json.dumps(entries), "todo.jsonl") == tasks(entries)
    assert list(tasks(lines(entries[1]), "todo.jsonl")) == ["1"]


def test_beads_links():
    text = lines(
        bead("old", "closed", blocks="base"),
        bead("gone", "tombstone"),
        bead("base", "in_progress"),
        bead("epic", blocks="base"),
        bead("part", parent_child="epic", related="free"),
        bead("free", blocks="old", discovered_from="part"),
        bead("far", blocks="elsewhere"),
    )
    assert graph(text, "issues.jsonl") == {"base": "", "epic": "base part", "part": "base", "free": "", "far": ""}
    assert "Part of epic: Do epic" in tasks(text, "issues.jsonl")["part"].description
    assert "elsewhere (in far)" in read(text, "issues.jsonl").notices[0]


def test_an_epic_may_also_be_blocked_by_its_own_child():
    assert graph(lines(bead("epic", blocks="part"), bead("part", parent_child="epic"))) == {"epic": "part", "part": ""}


def test_a_github_export_leaves_out_closed_issues_and_pull_requests():
    export = [
        issue(9, body="Blocked by #4, #2 and #77"),
        issue(7, pull_request={}),
        issue(4, "open"),
        issue(2, "closed"),
    ]
    assert graph(export) == {"4": "", "9": "4"} and read(export).already_done == 1
    assert "the state of issue 1 is `triage`" in refusal([issue(1, "triage")])


def test_issues_that_wait_for_each_other_run_by_age():
    assert graph([issue(2, body="Depends on #1"), issue(1, body="Depends on #2")]) == {"1": "", "2": "1"}


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        ({"tasks": [{"title": "a", "status": "erledigt"}]}, "1 (erledigt)"),
        ([{"title": "a", "state": "archived"}], "1 (archived)"),
        ([{"title": "a", "status": 3}], "1 (3)"),
        ({"userStories": [{"title": "a", "status": "done", "passes": False}]}, "whether these are finished"),
        ([{"title": "a", "estado": "cerrado"}], "keys that Loki does not know (estado)"),
        ([{"key": "A-1", "fields": {"status": "Done"}}], "no `title`"),
        ({"tasks": [{"title": "a", "done": True}], "backlog": [{"title": "b", "done": False}]}, "`backlog`"),
        ({"name": "Library", "features": [{"name": "Lend"}]}, "as prose:"),
        ({"openapi": "3.1.0", "paths": {}}, "as prose:"),
    ],
)
def test_what_loki_cannot_be_sure_of_goes_to_the_planner(file, reason):
    reading = read(file)
    assert reading.mode == "plan" and reason in reading.summary and json.loads(reading.text) == file


def test_a_forced_import_names_what_it_took_for_open():
    reading = read([{"title": "a", "status": "fertig"}, {"title": "b", "status": "Won't do"}], mode="import")
    assert [task.id for task in reading.plan.tasks] == ["1"] and "1 (fertig)" in reading.notices[0]
    assert "Leave out `--import`" in refusal({"openapi": "3.1.0"}, mode="import")
