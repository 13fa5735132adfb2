"""Done is proved: what lands, and what goes back to the agent."""

import pytest

from tests.kit.project import WRITE_OWN_FILE, until


def test_tasks_land_one_commit_each_after_their_dependencies(project):
    head = project.git("rev-parse", "HEAD")
    project.agent(f'[ "$LOKI_TASK_ID" = c ] && cat a.txt b.txt > both.txt; {WRITE_OWN_FILE}')
    status = project.run([{"id": "c", "dependsOn": ["a", "b"]}, "a", "b"])
    assert (status.session.status, status.session.exit_code) == ("completed", 0)
    assert sorted(project.landed()[:2]) == ["a", "b"] and project.landed()[2:] == ["c"]
    assert project.show("both.txt") == "a\nb"
    assert "Wrote a.txt" in project.prompts("c")[0].split("<dependency_notes>")[1]
    assert project.git("rev-parse", "HEAD") == head and project.git("status", "--porcelain") == ""
    assert project.git("for-each-ref", "refs/loki") == ""
    assert "unchecked" in project.client.report().unproved[0]


def test_a_task_starts_without_waiting_for_a_slow_one_beside_it(project):
    project.agent(f"case $name in slow) await third;; third) mark third;; esac; {WRITE_OWN_FILE}")
    status = project.run(["slow", "quick", {"id": "third", "dependsOn": ["quick"]}], jobs=2)
    assert status.tasks.completed == 3


def test_order_is_priority_then_longest_path_then_file(project):
    tasks = ["x", "y", "head", {"id": "tail", "dependsOn": ["head"], "estimate": 0}, {"id": "first", "priority": -1}]
    tasks[2] = {"id": "head", "estimate": 9}
    tasks[:2] = [{"id": "x", "estimate": 1}, {"id": "y", "estimate": 1}]
    project.run(tasks, jobs=1)
    assert project.landed() == ["first", "head", "x", "y", "tail"]


def test_a_red_check_goes_back_with_its_output(project):
    project.agent('echo "try $LOKI_ATTEMPT" > value.txt')
    check = "seq 100000; grep 'try 2' value.txt || { echo the value is $((6 * 7)); exit 1; }"
    status = project.run([{"id": "a", "check": check}])
    task = project.client.task("a")
    assert status.session.exit_code == 0
    assert [attempt.outcome for attempt in task.history] == ["check-failed", "landed"]
    assert "the value is 42" in project.prompts("a")[1].split("<check_output>")[1]
    assert len(project.prompts("a")[1]) < 12_000
    assert project.show("value.txt") == "try 2"


def test_a_failed_task_keeps_its_work_and_skips_its_dependents(project):
    tasks = [{"id": "a", "check": "false"}, {"id": "b", "dependsOn": ["a"]}, {"id": "c", "dependsOn": ["b"]}, "d"]
    status = project.run(tasks, attempts=2)
    assert (status.session.status, status.session.exit_code) == ("failed", 1)
    assert project.statuses() == {"a": "failed", "b": "skipped", "c": "skipped", "d": "completed"}
    assert "depends on a" in project.client.task("c").error
    failed = project.client.task("a")
    assert failed.attempts == 2 and project.git("show", f"{failed.work_ref}:a.txt") == "a"

    project.client.retry("a", check="test -f a.txt")
    assert project.statuses() == {"a": "queued", "b": "pending", "c": "pending", "d": "completed"}
    assert project.resume().session.exit_code == 0
    assert project.landed() == ["d", "a", "b", "c"]


def test_a_conflict_is_resolved_by_the_agent_and_markers_never_land(project):
    project.commit({"list.txt": "start\nend\n"})
    project.agent("""
        case $name.$TURN in
          a.1) await b-began; sed -i s/end/a/ list.txt;;
          b.1) mark b-began; await a-landed; sed -i s/end/b/ list.txt;;
          b.2) sed -i '/^[<>]/d' list.txt;;
          b.3) sed -i '/^=/d' list.txt;;
        esac""")
    project.start(["a", "b"], attempts=2)
    until(lambda: project.statuses()["a"] == "completed")
    project.mark("a-landed")
    assert project.client.wait().session.exit_code == 0
    assert project.show("list.txt") == "start\na\nb"
    assert "merge conflict" in project.prompts("b")[1] and "markers are left" in project.prompts("b")[2]


def test_two_changes_that_pass_alone_but_not_together_never_land_together(project):
    project.agent(
        f"case $TURN in 1) mark $name; await a; await b; touch $name.flag;; *) rm $name.flag;; esac; {WRITE_OWN_FILE}"
    )
    status = project.run(["a", "b"], checks=["! { test -e a.flag && test -e b.flag; }"])
    assert status.session.exit_code == 0
    assert len([name for name in project.files() if name.endswith(".flag")]) == 1
    assert sorted(task.attempts for task in project.client.tasks()) == [1, 2]


def test_the_train_checks_side_by_side_and_a_red_car_costs_the_others_nothing(project):
    # Each first check waits until all four run, which they can only do side by side.
    check = """[ -z "$LOKI_TASK_ID" ] || { touch "$SCRATCH/in-$LOKI_TASK_ID"
        until [ "$(ls "$SCRATCH" | grep -c ^in-)" = 4 ]; do sleep 0.02; done; }; ! test -e bad"""
    project.agent(f"case $name.$TURN in b.1) touch bad;; b.2) rm bad;; esac; {WRITE_OWN_FILE}")
    assert project.run(list("abcd"), checks=[check]).session.exit_code == 0
    assert {task.id: task.attempts for task in project.client.tasks()} == {"a": 1, "b": 2, "c": 1, "d": 1}
    assert project.git("log", "--format=%h", project.branch, "--", "bad") == ""


def test_checks_that_clash_cost_no_attempt(project):
    check = """[ -z "$LOKI_TASK_ID" ] && exit
        mkdir "$SCRATCH/port" || { touch "$SCRATCH/clashed"; exit 1; }
        trap 'rmdir "$SCRATCH/port"' EXIT; trap exit TERM
        until [ -e "$SCRATCH/clashed" ]; do sleep 0.02; done"""
    status = project.run(["a", "b"], checks=[check], attempts=1)
    assert status.session.exit_code == 0
    assert [task.attempts for task in project.client.tasks()] == [1, 1]


def test_dependencies_caches_and_leftovers_never_land(empty):
    empty.agent("""
        mkdir -p node_modules/x web/node_modules env/lib src/__pycache__ .pytest_cache target
        touch node_modules/x/i.js web/node_modules/j.js env/pyvenv.cfg env/lib/m.py src/__pycache__/m.pyc
        touch .pytest_cache/v target/CACHEDIR.TAG target/out src/app.py; echo $name >> src/app.py
        git init -q nested && touch nested/kept.txt""")
    empty.write({".env": "KEY=1\n", "loki.toml": 'copy = [".env"]\n'})
    tasks = ["a", {"id": "b", "dependsOn": ["a"]}]
    status = empty.run(
        tasks, setup="touch from-setup", checks=["test -e .env && test -e from-setup && touch from-check"]
    )
    assert status.session.exit_code == 0, status.session.reason
    assert empty.files() == ["nested/kept.txt", "src/app.py"]


def test_a_lock_file_lands_only_with_its_manifest(project):
    project.commit({"package.json": "{}\n"})
    project.agent(f"[ $name = deps ] && echo '{{ }}' > package.json; {WRITE_OWN_FILE}")
    tasks = ["plain", {"id": "deps", "dependsOn": ["plain"]}]
    assert project.run(tasks, setup="cp package.json package-lock.json", checks=[]).session.exit_code == 0
    assert project.git("log", "--format=%s", project.branch, "--", "package-lock.json") == "Do deps"
    assert project.show("package-lock.json") == "{ }"


def test_an_ignored_file_cannot_make_a_check_pass_and_is_not_lost(project):
    project.commit({".gitignore": "lib/\n"})
    project.agent("case $TURN in 1) mkdir lib; echo work > lib/x; touch a.txt;; 2) : > .gitignore;; esac")
    assert project.run([{"id": "a", "check": "test -e lib/x"}]).session.exit_code == 0
    assert "absent during the check: lib/" in project.prompts("a")[1]
    assert project.show("lib/x") == "work"


def test_whatever_the_agent_does_with_git_its_files_land_as_one_commit(project):
    project.commit({"dir/f": "1\n", "gone": "1\n", "becomes-dir": "1\n"})
    project.agent("""
        git checkout -qb mine; echo 1 > one; git add one; git commit -qm mine
        git update-index --assume-unchanged main.py; echo 2 > main.py
        rm -r dir gone becomes-dir; ln -s elsewhere dir; mkdir becomes-dir; touch 'becomes-dir/é [a]'; chmod +x one
        rm .git""")
    assert project.run(["a"], sandbox=False).session.exit_code == 0
    assert project.git("rev-list", "--count", f"main..{project.branch}") == "1"
    assert project.git(
        "-c", "core.quotePath=off", "ls-tree", "-r", "--format=%(objectmode) %(path)", project.branch
    ).splitlines() == ["100644 becomes-dir/é [a]", "120000 dir", "100644 main.py", "100755 one"]
    assert project.show("main.py") == "2"


def test_odd_ids_and_forged_trailers_stay_text(project):
    ids = ["../..", "A", "a", "-x y.lock", "[red]é"]
    (project.folder / "agent.sh").write_text('cat >/dev/null; mktemp fXXXXXX; printf "done\\n\\nLoki-Task: other\\n"')
    assert project.run(ids).session.exit_code == 0
    log = project.git("log", "--format=%B", project.branch).splitlines()
    assert sorted(line for line in log if line.startswith("Loki-Task")) == sorted(f"Loki-Task: {id}" for id in ids)


def test_test_first_work_lands_with_the_implementation(project):
    check = 'for t in want-*; do [ "$t" = "want-*" ] || test -e "has-${t#want-}" || exit 1; done'
    project.agent("touch $name")
    tasks = [
        {"id": "want-x", "landsWithNext": True},
        {"id": "want-y", "landsWithNext": True},
        {"id": "has-x", "dependsOn": ["want-x", "want-y"], "landsWithNext": True},
        {"id": "has-y", "dependsOn": ["has-x", "want-y"]},
        {"id": "after", "dependsOn": ["want-x", "has-y"]},
    ]
    assert project.run(tasks, checks=[check], attempts=1).session.exit_code == 0
    assert project.landed() == ["want-x", "want-y", "has-x", "has-y", "after"]
    assert project.git("rev-list", "--count", f"main..{project.branch}") == "2"


def test_test_first_work_that_nothing_follows_must_pass_by_itself(project):
    project.agent("case $TURN in 1) touch want;; *) touch has;; esac")
    status = project.run([{"id": "a", "landsWithNext": True}], checks=["! test -e want || test -e has"])
    assert status.session.exit_code == 0 and {"want", "has"} <= set(project.files())


def test_names_that_are_not_utf8_and_files_without_permissions_do_no_harm(project):
    project.commit({".gitignore": "*.log\n", "\udcfe.txt": "a new file of such a name would not pass the gate"})
    project.agent(r"""
        if [ $name.$TURN = a.1 ]; then tee "$(printf '\377.log')" "$(printf '\376.txt')"; else touch $name.txt; fi
        mkdir -p locked-$name; echo x > locked-$name/f; chmod 000 locked-$name/f; chmod 500 locked-$name""")
    tasks = [{"id": "a", "check": "test -e a.txt"}, {"id": "b", "dependsOn": ["a"]}]
    session = project.run(tasks, setup=r"""touch "$(printf '\375')" """).session
    assert session.exit_code == 0, session.reason
    assert {r'"\376.txt"', "locked-a/f", "b.txt"} <= set(project.files())
    assert project.show("\udcfe.txt") == ""


@pytest.mark.slow
def test_a_task_with_work_of_its_own_takes_over_held_work_too(project):
    project.agent("touch $name; case $name.$TURN in has.1) echo 'QUESTION: Now?';; has.2) touch more;; esac")
    tasks = ["has", {"id": "want", "landsWithNext": True}, {"id": "gate", "dependsOn": ["has", "want"]}]
    project.run(tasks, checks=["! test -e want || test -e has"])
    project.client.edit_task("has", depends_on=["want"])
    project.client.inject("yes", task_id="has")
    assert project.resume().session.exit_code == 0
    assert project.landed() == ["want", "has", "gate"] and {"want", "has", "more"} <= set(project.files())


def test_a_binary_conflict_keeps_the_tasks_own_version_within_reach(project):
    project.commit({"logo.png": "\0old"})
    project.agent(f"""if [ $TURN = 1 ]; then mark $name; await a; await b; printf '\\0%s-logo' $name > logo.png
        else $(grep -o 'git show [0-9a-f]*:' $PROMPT)logo.png | grep -qa "$name-logo" && mark found; fi
        {WRITE_OWN_FILE}""")
    project.run(["a", "b"])
    assert (project.scratch / "found").exists()
