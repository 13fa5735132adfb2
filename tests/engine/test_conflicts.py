"""What conflicts cost, in turns."""

import json

import pytest

from tests.kit.project import WRITE_OWN_FILE, until


def together(count):
    """For an agent script: on its first turn, wait until that many agents have started from the same commit."""
    return f'mark up-$name; until [ "$(ls $SCRATCH | grep -c ^up-)" = {count} ]; do sleep 0.05; done'


def turns(project, ids):
    return sum(len(project.prompts(id)) for id in ids)


def test_tasks_that_only_add_take_one_turn_each(project):
    ids = list("abcdefgh")
    project.commit({"CHANGELOG.md": "# Log\n\n- old\n", "names.json": '{\n  "old": 0\n}\n'})
    project.agent(f"""{together(8)}
        sed -i "2a - $name" CHANGELOG.md
        sed -i "s/0$/0,\\n  \\"$name\\": 1/" names.json""")
    assert project.run(ids, jobs=8, checks=["jq . names.json"]).session.exit_code == 0
    assert turns(project, ids) == 8
    assert project.show("CHANGELOG.md").splitlines() == ["# Log", "", *(f"- {id}" for id in project.landed()), "- old"]
    assert sorted(json.loads(project.show("names.json"))) == [*ids, "old"]


def test_a_merge_that_the_checks_reject_goes_to_the_agent_and_costs_no_attempt(project):
    project.commit({"list.txt": "start\n"})
    project.agent(f"""if [ $TURN = 1 ]; then {together(2)}; echo $name >> list.txt
        else printf 'start\\na b\\n' > list.txt; fi""")
    status = project.run(["a", "b"], checks=['[ "$(wc -l < list.txt)" -le 2 ]'], attempts=1)
    assert status.session.exit_code == 0
    assert "added to the same places in: list.txt" in project.prompts(project.landed()[1])[1]


def test_a_file_that_the_repository_keeps_from_merging_goes_to_the_agent(project):
    project.commit({"list.txt": "start\n", ".gitattributes": "list.txt -merge\n"})
    project.agent(f"{together(2)}; echo $name >> list.txt")
    assert project.run(["a", "b"]).session.exit_code == 0
    assert "merge conflict" in project.prompts(project.landed()[1])[1]


@pytest.mark.parametrize(
    ("count", "jobs", "checks"), [(5, 5, []), (5, 3, ["true"]), pytest.param(20, 20, ["true"], marks=pytest.mark.slow)]
)
def test_tasks_on_one_line_resolve_once_each(project, count, jobs, checks):
    ids = [f"t{number}" for number in range(count)]
    project.commit({"line.txt": "start\n"})
    project.agent(f"""case $name in {"|".join(ids[:jobs])}) {together(jobs)};; esac
        landed=$(grep -m 1 ^start line.txt); echo "$landed $name" > line.txt""")
    assert project.run(ids, jobs=jobs, checks=checks, attempts=1).session.exit_code == 0
    assert project.show("line.txt").split() == ["start", *project.landed()]
    assert turns(project, ids) < 2 * count


def test_only_tasks_in_the_same_files_wait_for_a_resolution_and_not_for_one_that_has_failed(project):
    project.commit({"line.txt": "start\n", "CHANGELOG.md": "# Log\n"})
    project.agent(f"""case $name.$TURN in
          first.1) await began; echo first > line.txt;;
          stuck.1) mark began; await first-landed; echo stuck > line.txt; echo '- stuck' >> CHANGELOG.md;;
          stuck.*) mark resolving; await apart-landed; exit 1;;
          signal.*) mark first-landed;;
          behind.1) await resolving; echo 'first behind' > line.txt;;
          apart.1) await resolving; echo '- apart' >> CHANGELOG.md;;
          last.1) mark apart-landed;;
        esac; {WRITE_OWN_FILE}""")
    later = [{"id": id, "dependsOn": ["first"]} for id in ("signal", "behind", "apart")]
    project.run(["first", "stuck", *later, {"id": "last", "dependsOn": ["apart"]}], attempts=1)
    assert [id for id, status in project.statuses().items() if status != "completed"] == ["stuck"]
    assert project.landed().index("apart") < project.landed().index("behind")
    assert len(project.prompts("behind")) == 1


LOCK = "jq -c '.dependencies | keys' package.json > package-lock.json"


@pytest.mark.exhaustive
@pytest.mark.parametrize("setup", [LOCK, "npm ci"], ids=["setup writes it", "setup wants it as it is"])
def test_a_lock_file_in_conflict_is_written_anew(project, setup):
    project.commit(
        {"package.json": '{\n  "dependencies": {\n    "old": "1"\n  }\n}\n', "package-lock.json": '["old"]\n'}
    )
    (project.bin / "npm").write_text(f"""#!/bin/sh
        if [ $1 = ci ]; then jq -c '.dependencies | keys' package.json | cmp - package-lock.json; else {LOCK}; fi""")
    (project.bin / "npm").chmod(0o755)
    project.agent(f"""{together(3)}; sed -i "2a \\    \\"$name\\": \\"1\\"," package.json; {LOCK}""")
    assert project.run(list("abc"), setup=setup, checks=["npm ci"]).session.exit_code == 0
    assert turns(project, "abc") == 3
    assert json.loads(project.show("package-lock.json")) == ["a", "b", "c", "old"]


def test_a_change_to_a_lock_file_alone_is_not_written_over(project):
    project.commit({"package.json": "{}\n", "package-lock.json": "old\n"})
    project.agent(f"""{together(2)}
        [ $TURN = 1 ] && echo $name > package-lock.json || echo both > package-lock.json""")
    assert project.run(["a", "b"], setup="true", checks=[]).session.exit_code == 0
    assert project.show("package-lock.json") == "both"


def test_the_next_agent_starts_while_a_task_is_checked(project):
    check = '[ -z "$LOKI_TASK_ID" ] || until [ -e "$SCRATCH/d" ]; do sleep 0.02; done'
    project.agent(f"""mkdir $SCRATCH/busy-$name; ls $SCRATCH | grep -c ^busy- >> $SCRATCH/at-once
        mark $name; {WRITE_OWN_FILE}; rmdir $SCRATCH/busy-$name""")
    assert project.run(list("abcdef"), jobs=2, checks=[check]).session.exit_code == 0
    assert max(map(int, (project.scratch / "at-once").read_text().split())) <= 2


def test_work_that_is_sent_back_waits_for_a_place(project):
    check = '! test -e bad || { until [ -e "$SCRATCH/c" ]; do sleep 0.02; done; exit 1; }'
    project.agent(f"""case $name.$TURN in
          a.1) touch bad;;
          a.2) rm bad; test -e $SCRATCH/free || exit 1;;
          *) mark $name; await free;;
        esac; {WRITE_OWN_FILE}""")
    project.start(list("abc"), jobs=2, checks=[check], attempts=2)
    until(lambda: project.client.task("a").attempts == 2)
    assert len(project.prompts("a")) == 1
    project.mark("free")
    assert project.client.wait().session.exit_code == 0


def test_one_job_is_one_task_from_its_start_to_its_landing(project):
    project.agent(f"ls *.txt > $SCRATCH/seen-$name; {WRITE_OWN_FILE}")
    assert project.run(list("abc"), jobs=1, checks=["sleep 0.1"]).session.exit_code == 0
    assert (project.scratch / "seen-c").read_text().split() == ["a.txt", "b.txt"]
