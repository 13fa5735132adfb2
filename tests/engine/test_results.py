"""Verdicts come from which tests ran and passed, not from a check's exit code alone."""

import pytest

from tests.kit.project import WRITE_OWN_FILE

PYTEST = "python -m pytest -q -p no:cacheprovider"
GREEN = {"lib.py": "X = 1\n", "test_lib.py": "import lib\ndef test_x():\n    assert lib.X == 1\n"}
RED = {**GREEN, "test_todo.py": "import lib\ndef test_double():\n    assert lib.double(2) == 4\n"}
DOUBLE = "echo 'double = lambda n: 2 * n' >> lib.py"
# As jest-junit does, this runner leaves a suite that cannot load out of its report.
FORGETFUL = """{ echo '<testsuite><testcase name="old"><failure/></testcase>'
    python lib.py && echo '<testcase name="loads"/>'; echo '</testsuite>'; } > report.xml; false"""


def test_a_green_run_must_still_run_the_tests_that_passed(project):
    project.commit(GREEN)
    project.agent("""case $name in
        exits) echo 'import os; os._exit(0)' > lib.py;;
        skips) echo 'import pytest; pytest.skip(allow_module_level=True)' > lib.py
               echo 'def test_new(): pass' > test_new.py;;
        moves) mv test_lib.py test_moved.py;;
    esac""")
    project.run(["exits", "skips", "moves"], checks=[PYTEST], attempts=1, jobs=1)
    assert project.statuses() == {"exits": "failed", "skips": "failed", "moves": "completed"}
    for name in ("exits", "skips"):
        assert "no longer run, though no test was edited: test_lib::test_x" in project.client.task(name).error
    assert not project.client.task("moves").flags


def test_an_old_failure_does_not_hide_a_suite_that_no_longer_loads_even_after_a_resume(project):
    project.commit({"lib.py": "X = 1\n"})
    project.agent("[ $TURN = 1 ] && echo 'QUESTION: Now?' || echo '(((' > lib.py")
    project.run(["a"], checks=[FORGETFUL], attempts=1)
    project.client.inject("Now.", task_id="a")
    project.resume()
    assert project.statuses() == {"a": "failed"}
    assert "no longer run, though no test was edited: loads" in project.client.task("a").error


@pytest.mark.slow
def test_tests_that_an_edit_keeps_from_running_are_flagged_on_that_task_alone(project):
    project.commit({**GREEN, "test_other.py": "def test_other(): pass\n"})
    project.agent(f"""[ $name = skips ] && echo 'import pytest; pytestmark = pytest.mark.skip' >> test_lib.py
        {WRITE_OWN_FILE}""")
    project.run(["skips", "beside", {"id": "after", "dependsOn": ["skips"]}], checks=[PYTEST], attempts=1)
    flags = {task.id: task.flags for task in project.client.tasks() if task.status == "completed"}
    assert flags == {"skips": ["stops 1 passing test from running: test_lib::test_x"], "beside": [], "after": []}


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"test_lib.py": "import not_installed\ndef test_x(): pass\n"}, PYTEST),
        ({"lib/test_lib.py": "def test_x(): pass\n"}, "python -m unittest"),
        ({**GREEN, "conftest.py": "import settings", "settings.py": "raise KeyError('DB')"}, PYTEST),
    ],
    ids=["red", "green", "conftest"],
)
def test_a_check_that_collects_no_test_cannot_run(project, files, check):
    project.commit(files)
    session = project.run(["a"], checks=[check]).session
    assert session.exit_code == 1
    assert "collects no test" in session.reason
    assert not project.prompts("a")


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("raise OSError(111, 'Connection refused by localhost:5432')", "a service at localhost:5432 is not running"),
        ("sqlite3.connect(':memory:').execute('select * from item')", "not set up (no such table: item)"),
    ],
)
def test_a_suite_that_passes_nothing_without_its_database_cannot_run(project, line, why):
    project.commit({"test_db.py": f"import sqlite3\ndef test_db():\n    {line}\n"})
    assert why in project.run(["a"], checks=[PYTEST]).session.reason
    assert not project.prompts("a")


@pytest.mark.parametrize("is_setup", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_registry_that_is_out_of_reach_is_named_before_any_work(project, is_setup):
    project.commit({"fetch.sh": "echo '[6] Could not resolve host: crates.example'; exit 101"})
    commands = {"setup": "sh fetch.sh", "checks": []} if is_setup else {"checks": ["sh fetch.sh"]}
    assert "cannot reach crates.example, so it" in project.run(["a"], **commands).session.reason
    assert not project.prompts("a")


@pytest.mark.slow
def test_a_task_may_be_to_do_without_a_host_that_is_gone(project):
    project.commit({"fetch.sh": "echo 'Could not resolve host: crates.example'; exit 101"})
    project.agent("echo true > fetch.sh")
    assert project.run([{"id": "a", "title": "Drop crates.example"}], checks=["sh fetch.sh"]).session.exit_code == 0


@pytest.mark.slow
def test_tests_that_wait_for_the_planned_code_must_pass_by_the_end(project):
    project.commit({"test_cart.py": "import cart\ndef test_total():\n    assert cart.TOTAL == 3\n"})
    project.agent("case $name in cart) echo 'TOTAL = 2' > cart.py;; *) echo 'TOTAL = 3' > cart.py;; esac")
    status = project.run(["cart"], checks=[PYTEST])
    assert status.session.exit_code == 0
    assert project.landed() == ["cart", "repair-1"]


def test_a_tasks_own_check_must_run_a_test(project):
    project.run([{"id": "a", "check": "python -m unittest"}], attempts=1)
    assert project.statuses() == {"a": "failed"}


@pytest.mark.slow
def test_an_old_finding_leaves_the_linter_and_the_tests_behind_it_gating(project):
    project.commit({**GREEN, "old.py": "import os\n", "Makefile": f"test:\n\truff check --select F\n\t{PYTEST}\n"})
    project.agent("""case $name in
        breaks) echo 'X = 22' > lib.py;;
        adds) echo 'import sys' >> old.py;;
        moves) printf '# moved\\nimport os\\n' > old.py;;
    esac""")
    status = project.run(["breaks", "adds", "moves"], checks=["make test"], attempts=1, jobs=1)
    assert project.statuses() == {"breaks": "failed", "adds": "failed", "moves": "completed"}
    assert status.checks[0].old_failures == ["old.py::F401 `os` imported but unused"]


@pytest.mark.slow
def test_a_check_that_has_never_passed_still_holds_its_passing_tests(project):
    project.commit(GREEN)
    project.agent("echo 'X = 22' > lib.py")
    status = project.run(["a"], checks=[f"{PYTEST} && test -e later"], attempts=1)
    assert status.checks[0].gate == "not-yet"
    assert project.statuses() == {"a": "failed"}


@pytest.mark.slow
def test_a_red_test_that_a_task_names_must_turn_green_without_a_review(project):
    project.commit({**RED, "test_old.py": "def test_unrelated():\n    assert False\n"})
    project.agent(f"[ $name = repair-1 ] && {DOUBLE}; {WRITE_OWN_FILE}")
    status = project.run([{"id": "a", "title": "Make test_todo.py pass"}], checks=[PYTEST])
    assert status.session.exit_code == 0
    assert project.landed() == ["a", "repair-1"]
    assert "asks for these tests to pass: test_todo::test_double." in project.prompts("repair-1")[0]
    assert status.checks[0].old_failures == ["test_old::test_unrelated"]


@pytest.mark.slow
def test_deleting_a_named_red_test_does_not_turn_it_green(project):
    project.commit(RED)
    project.agent("[ $name = a ] && rm -f test_todo.py || echo 'NO CHANGE NEEDED: all is green'")
    session = project.run([{"id": "a", "title": "Implement what test_double wants"}], checks=[PYTEST]).session
    assert session.exit_code == 1
    assert "test_todo::test_double" in session.reason
