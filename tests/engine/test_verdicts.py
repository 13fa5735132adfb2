"""The checks decide, not what an agent says or how it exits."""

import pytest

from tests.kit.project import WRITE_OWN_FILE

pytestmark = pytest.mark.slow

PYTEST = "python -m pytest -q -p no:cacheprovider"
SUITE = {
    "app.py": "VALUE = 1\n",
    "test_app.py": "import app\ndef test_value():\n    assert app.VALUE == 1\ndef test_old():\n    assert False\n",
}


def test_correct_work_with_exit_1_lands_and_cheer_without_work_does_not(project):
    project.agent("case $name in good) touch good.txt; exit 1;; *) echo 'All done!';; esac")
    project.run(["good", "cheerful"], attempts=2)
    assert project.statuses() == {"good": "completed", "cheerful": "failed"}
    assert "No file has changed" in project.prompts("cheerful")[1]


def test_no_change_needed_counts_only_if_the_checks_pass(project):
    project.agent(f"[ $name = after ] || {{ echo 'NO CHANGE NEEDED: it is there'; exit; }}; {WRITE_OWN_FILE}")
    project.run(
        [{"id": "true", "check": "true"}, {"id": "false", "check": "false"}, {"id": "after", "dependsOn": ["true"]}],
        attempts=1,
    )
    assert project.statuses() == {"true": "skipped", "false": "failed", "after": "completed"}
    assert any("it is there" in line for line in project.client.report().unproved)


def test_one_old_failing_test_does_not_switch_checking_off(project):
    project.commit(SUITE)
    project.agent(f"[ $name = bad ] && echo 'VALUE = 2' > app.py; {WRITE_OWN_FILE}")
    status = project.run(["bad", "good"], checks=[PYTEST], attempts=1, jobs=1)
    assert project.statuses() == {"bad": "failed", "good": "completed"}
    assert status.checks[0].old_failures == ["test_app::test_old"]
    assert "did not fail before: test_app::test_value" in project.client.task("bad").error


@pytest.mark.slow
def test_any_junit_file_counts_and_a_fixed_test_must_stay_fixed(project):
    check = """mkdir -p out; { echo '<testsuite>'; for t in x y; do echo "<testcase name='$t'>"
        [ -e "ok-$t" ] || echo '<failure/>'; echo '</testcase>'; done; echo '</testsuite>'; } > out/r.xml; false"""
    project.agent("case $name in fix) touch ok-x;; undo) rm ok-x;; esac")
    status = project.run(["fix", {"id": "undo", "dependsOn": ["fix"]}], checks=[check], attempts=1)
    assert project.statuses() == {"fix": "completed", "undo": "failed"} and status.checks[0].old_failures == ["y"]
    project.client.skip("undo")
    assert project.resume().session.exit_code == 0


def test_a_check_that_stays_red_gets_a_repair_task(project):
    project.agent(f"[ $name = repair-1 ] && touch fixed; {WRITE_OWN_FILE}")
    status = project.run(["a"], checks=["echo broken $((6 * 7)) times; test -e fixed"])
    assert status.session.exit_code == 0 and not status.warnings
    assert "fails on the base" in next(project.client.events(types=["session:warned"])).data.message
    assert project.landed() == ["a", "repair-1"] and "broken 42 times" in project.prompts("repair-1")[0]


def test_a_check_gates_from_the_moment_it_first_passes(project):
    project.agent("case $name in make) touch it;; break) rm it;; *) touch other;; esac")
    tasks = ["early", {"id": "make", "dependsOn": ["early"]}, {"id": "break", "dependsOn": ["make"]}]
    project.run(tasks, checks=["test -e it"], attempts=1)
    assert project.statuses() == {"early": "completed", "make": "completed", "break": "failed"}


def test_a_later_task_cannot_quietly_break_an_earlier_ones_check(project):
    project.agent("case $name in b) rm it;; *) touch it;; esac")
    assert project.run([{"id": "a", "check": "test -e it"}, {"id": "b", "dependsOn": ["a"]}]).session.exit_code == 0
    assert project.landed() == ["a", "b", "repair-1"]


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"setup": "exit 3"}, {"setup": "true"}),
        ({"checks": ["no-such-tool"]}, {"checks": ["true"]}),
        ({"checks": ["python -m no_such_module"]}, {"checks": []}),
    ],
)
def test_a_command_that_cannot_work_stops_the_session_before_any_worker(project, options, fix):
    session = project.run(["a"], **options).session
    assert session.exit_code == 1 and "on the base" in session.reason and not project.prompts("a")
    assert project.resume(**fix).session.exit_code == 0


def test_in_an_empty_project_setup_and_checks_may_wait_for_the_scaffolding(empty):
    empty.agent("[ $name = scaffold ] && echo true | tee install.sh > check.sh; touch $name")
    tasks = ["notes", {"id": "scaffold", "dependsOn": ["notes"]}]
    status = empty.run(tasks, setup="sh install.sh", checks=["sh check.sh"], attempts=1)
    assert status.session.exit_code == 0 and status.checks[0].passed


WEAKENINGS = {
    "sed -i s/==.1/==2/ test_app.py": "changes existing tests in test_app.py, at `assert app.VALUE == 1`",
    "rm test_app.py": "deletes tests from test_app.py",
    "sed -i s/jest/true/ package.json": "edits what a check runs, in package.json",
    "sed -i s/flake8/true/ Makefile": "edits what a check runs, in Makefile",
    "echo 'exit 0' > check.sh": "edits what a check runs, in check.sh",
    "echo 'checks = []' > loki.toml": "edits loki.toml",
    "mv test_app.py test_moved.py": None,
    "printf '@pytest.mark.skip\\ndef test_more():\\n    assert 1\\n' >> test_app.py": None,
    "sed -i s/tsc/vite/ package.json; printf 'docs:\\n\\ttrue\\n' >> Makefile": None,
}


@pytest.mark.slow
def test_weakening_what_checks_goes_back_once_and_is_reported_if_it_stays(project):
    scripts = '{"scripts": {"test": "npm run unit",\n"unit": "jest", "build": "tsc"}}'
    project.commit(
        {**SUITE, "package.json": scripts, "Makefile": "test: lint\nlint:\n\tflake8\n", "check.sh": "true\n"}
    )
    project.agent(
        "case $name in "
        + " ".join(f"t{n}) [ $TURN = 2 ] || {{ {edit}; }};;" for n, edit in enumerate(WEAKENINGS))
        + " esac"
    )
    check = "false && npm test && make test && sh check.sh"  # none lands, so each starts from the same files
    project.run([{"id": f"t{n}", "check": check} for n in range(len(WEAKENINGS))], attempts=1, checks=[])
    for task, expected in zip(project.client.tasks(), WEAKENINGS.values(), strict=True):
        assert [attempt.outcome for attempt in task.history] == ["sent-back"] * bool(expected) + ["check-failed"]
        assert any(flag.startswith(expected) for flag in task.flags) if expected else not task.flags


def test_a_justified_deletion_lands_and_the_user_is_told(project):
    project.commit(SUITE)
    project.agent("rm -f test_app.py; echo The feature is gone.")
    status = project.run(["a"], checks=[])
    assert status.session.exit_code == 0 and "deletes tests" in status.warnings[0]
    assert any("weakened" in line for line in project.client.report().unproved)


def test_the_same_failure_twice_starts_a_fresh_conversation(project):
    project.run([{"id": "a", "check": "echo failed in $(date +%N)ms; false"}])
    retries = [event.data.message for event in project.client.events(types=["task:retried"])]
    assert ["fresh conversation" in message for message in retries] == [False, True, False]


@pytest.mark.slow
def test_a_check_given_on_resume_does_not_excuse_what_the_session_broke(project):
    project.commit({"lib.py": "X = 1\n", "test_lib.py": "import lib\ndef test_x():\n    assert lib.X == 1\n"})
    project.agent("case $name in a) echo 'X = 22' > lib.py;; *) echo 'QUESTION: Which?';; esac")
    project.run(["a", "b"], checks=["true"])
    project.client.skip("b")
    status = project.resume(checks=[PYTEST])
    assert status.session.exit_code == 6, status.warnings  # the agent of the repair asks too
    assert "test_x" in project.prompts("repair-1")[0]


@pytest.mark.exhaustive
@pytest.mark.parametrize("check", [f"{PYTEST} -x", f"{PYTEST} test_a.py && {PYTEST} test_b.py"], ids=["x", "chain"])
def test_an_old_failure_does_not_hide_the_tests_after_it(project, check):
    project.commit(
        {
            "lib.py": "X = 1\n",
            "test_a.py": "def test_old():\n    assert False\n",
            "test_b.py": "import lib\ndef test_x():\n    assert lib.X == 1\n",
        }
    )
    project.agent("echo 'X = 22' > lib.py")
    status = project.run(["a"], checks=[check], attempts=1)
    assert status.session.exit_code == 1, status.warnings
    assert "did not fail before: test_b::test_x" in project.client.task("a").error


@pytest.mark.slow
def test_weakening_held_tests_is_noticed(project):
    project.commit({"test_old.py": "def test_old():\n    pass\n"})
    project.agent("""case $name in
        tests) printf 'def test_new():\\n    import feature\\n' > test_new.py;;
        *) rm -f test_new.py; echo later > notes.txt;;
    esac""")
    project.run([{"id": "tests", "landsWithNext": True}, {"id": "code", "dependsOn": ["tests"]}], checks=[PYTEST])
    assert any("deletes tests from test_new.py" in flag for flag in project.client.task("code").flags)


def test_a_check_does_not_see_what_an_earlier_check_rewrote(project):
    project.agent("echo BROKEN >> main.py; echo x > a.txt")
    project.run(["a"], checks=["sed -i /BROKEN/d main.py", "python main.py"], attempts=1)
    assert "`python main.py` failed" in project.client.task("a").error
    assert "BROKEN" not in project.show("main.py")


def test_a_check_that_could_not_run_is_mended_by_a_commit(project):
    assert project.run(["a"], checks=["sh check.sh"]).session.exit_code == 1
    project.commit({"check.sh": "true\n"})
    assert project.resume().session.exit_code == 0 and "check.sh" in project.files()


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("raise KeyboardInterrupt", "check-failed"),
        ('__import__("pytest").exit("why " * 30)', "check-failed"),
        ('print("\\n!!! a banner !!!")', "landed"),
    ],
)
def test_a_run_that_breaks_off_after_an_old_failure_is_not_excused(project, body, outcome):
    suite = "import lib\ndef test_old():\n    assert False\ndef test_x():\n    lib.run()\n"
    project.commit({"lib.py": "def run(): pass\n", "test_lib.py": suite})
    project.agent(f"printf %s 'def run(): {body}' > lib.py")
    project.run(["a"], checks=[f"{PYTEST} -s"], attempts=1)
    assert [attempt.outcome for attempt in project.client.task("a").history] == [outcome]
