"""A list that only implies its order is ordered by one planner call."""

import json

import pytest

from loki.contract.requests import LocalOptions
from tests.kit.project import WRITE_OWN_FILE, until

FIVE = "".join(f"- [ ] Build part {name}\n" for name in "ABCDE")


def planner(*tasks, before="", **top):
    return f"if [ $name = planner ]; then\n{before}\necho '{json.dumps({'tasks': tasks, **top})}'; exit; fi\n"


def start(project, text=FIVE, **options):
    project.commit({"todo.md": text})
    project.client.start("todo.md", options=LocalOptions(review=False, **options))


def needs(project):
    return {task.id: task.depends_on for task in project.client.tasks()}


def test_the_first_task_starts_meanwhile_and_the_others_run_side_by_side(project):
    answer = [
        {"id": "2", "dependsOn": ["1"], "estimate": 7, "files": ["lib/b.py"]},
        {"id": "3", "dependsOn": []},
        {"id": "4", "dependsOn": []},
        {"id": "5", "dependsOn": ["2", "4"]},
    ]
    meet = "case $name in 2|3|4) mark $name; await 2; await 3; await 4;; esac\n"
    project.agent(planner(*answer, before="await answer", map="Parts live in lib/.") + meet + WRITE_OWN_FILE)
    start(project)
    until(lambda: project.statuses()["1"] == "completed")
    assert not project.prompts("2"), "only what is certain to be first has started"
    project.mark("answer")

    assert project.client.wait().session.exit_code == 0
    assert needs(project) == {"1": [], "2": ["1"], "3": [], "4": [], "5": ["2", "4"]}
    assert [task.title for task in project.client.tasks()] == [f"Build part {name}" for name in "ABCDE"]
    assert project.client.task("2").estimate == 7
    assert len(project.prompts("planner")) == 1
    assert "lib/b.py" in project.prompts("2")[0]
    assert "lib/b.py" not in project.prompts("3")[0]
    assert "Parts live in lib/." in project.prompts("3")[0]


def test_joined_steps_share_an_agent_and_a_commit_and_a_note_to_one_reaches_it(project):
    answer = [{"id": "2"}, {"id": "3", "joinTo": "2"}, {"id": "4", "joinTo": "3"}, {"id": "5", "dependsOn": ["3"]}]
    project.agent(planner(*answer) + "[ $name = 2 ] && { mark working; await go; }\n" + WRITE_OWN_FILE)
    start(project)
    project.marked("working")
    assert project.client.task("4").activity == "lands with 2"
    assert project.loki("inject", "--task", "4", "Use tabs.").returncode == 0
    project.mark("go")

    assert project.client.wait().session.exit_code == 0
    tasks = {task.id: task for task in project.client.tasks()}
    assert set(project.statuses().values()) == {"completed"}
    assert tasks["2"].commit == tasks["3"].commit == tasks["4"].commit != tasks["5"].commit
    assert sorted(project.landed()) == ["1", "2", "3", "4", "5"]
    assert not project.prompts("3") and not project.prompts("4")
    assignment = project.prompts("2")[0].partition("<task>")[2]
    assert assignment.index("part B") < assignment.index("part C") < assignment.index("part D")
    assert "Use tabs." in project.prompts("2")[-1]


def test_a_joined_step_may_ask_for_an_edit_of_the_spec(project):
    edit = "[ $name = 2 ] && sed -i 1d todo.md\n"
    project.agent(planner({"id": "2"}, {"id": "3", "joinTo": "2"}) + edit + WRITE_OWN_FILE)
    start(project, "- [ ] Add a cart\n- [ ] Add the tax\n- [ ] Take the first line out of todo.md\n", attempts=1)
    assert project.client.wait().session.exit_code == 0
    assert "cart" not in project.show("todo.md")


def test_the_map_and_the_files_of_a_whole_plan_reach_the_workers(project):
    project.agent(planner({"id": "a", "title": "Do a", "files": ["lib/a.py"]}, map="See lib/.") + WRITE_OWN_FILE)
    start(project, "Build a library.")
    assert project.client.wait().session.exit_code == 0
    assert "See lib/." in project.prompts("a")[0]
    assert "lib/a.py" in project.prompts("a")[0].partition("<task>")[2]


@pytest.mark.parametrize("text", [FIVE, "Build a library."], ids=["list", "prose"])
def test_the_planner_is_told_how_many_agents_there_are(project, text):
    project.agent(planner({"id": "2", "title": "Do it"}) + WRITE_OWN_FILE)
    start(project, text, jobs=7)
    assert project.client.wait().session.exit_code == 0
    assert "up to 7." in project.prompts("planner")[0]


def test_workers_get_the_text_of_common_files_until_one_changes(project):
    project.commit({"types.py": "TYPES = 1\n", "helpers.py": "HELPERS = 1\n"})
    tasks = [{"id": "a", "title": "Do a"}, {"id": "b", "title": "Do b", "dependsOn": ["a"]}]
    edit = "[ $name = a ] && echo 'HELPERS = 2' > helpers.py\n"
    project.agent(planner(*tasks, commonFiles=["./types.py", "helpers.py"]) + edit + WRITE_OWN_FILE)
    start(project, "Build a library.")
    assert project.client.wait().session.exit_code == 0
    first, second = project.prompts("a")[0], project.prompts("b")[0]
    assert first.index("TYPES = 1") < first.index("HELPERS = 1") < first.index("<other_tasks>\n")
    assert "TYPES = 1" in second
    assert "HELPERS" not in second
    assert "TYPES = 1" in project.client.context().prompt


def test_only_harmless_committed_text_is_a_common_file(project):
    unfit = {
        ".npmrc": "WITHHELD",
        "deploy.pem": "WITHHELD",
        "large.py": "WITHHELD" * 8000,
        "data.bin": "WITHHELD\0",
        "model.txt": "version https://git-lfs.github.com/spec/v1 WITHHELD",
        "edited.py": "WITHHELD",
    }
    project.commit({**unfit, "lib/types.py": "TYPES = 1\n"})
    (project.root / "link").symlink_to("WITHHELD")
    project.git("add", "link")
    (project.folder / "outside").write_text("WITHHELD")
    named = [*unfit, "link", "../outside", str(project.folder / "outside"), "lib", "missing", "lib/types.py"]
    answer = [{"id": "2"}, {"id": "3", "files": ["edited.py"]}]
    project.agent(planner(*answer, commonFiles=named) + WRITE_OWN_FILE)
    start(project)
    assert project.client.wait().session.exit_code == 0
    assert "TYPES = 1" in project.prompts("2")[0]
    assert "WITHHELD" not in project.prompts("2")[0]


@pytest.mark.parametrize(
    "answering",
    [
        "[ $name = planner ] && exit 1\n",
        planner({"id": "2", "dependsOn": ["3"]}, {"id": "3", "dependsOn": ["2"]}),
    ],
    ids=["crash", "cycle"],
)
def test_the_files_order_runs_if_the_call_fails(project, answering):
    project.agent(answering + WRITE_OWN_FILE)
    start(project)
    status = project.client.wait()
    assert status.session.exit_code == 0
    assert project.landed() == ["1", "2", "3", "4", "5"]
    assert any("file's order" in warning for warning in status.warnings)


def test_a_stop_during_the_call_asks_again_on_resume(project):
    project.agent(planner({"id": "3"}, before="[ $TURN = 1 ] && { mark asked; await never; }") + WRITE_OWN_FILE)
    start(project)
    project.marked("asked")
    project.client.stop()
    assert project.resume().session.exit_code == 0
    assert needs(project)["3"] == []


@pytest.mark.parametrize(
    ("text", "options"),
    [(FIVE, {"mode": "import"}), ("- [x] Done\n- [ ] One\n- [ ] Two\n", {})],
    ids=["import", "two items"],
)
def test_no_model_is_asked(project, text, options):
    start(project, text, **options)
    assert project.client.wait().session.exit_code == 0
    assert not project.prompts("planner")
