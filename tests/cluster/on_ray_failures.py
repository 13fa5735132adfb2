"""Nodes, the supervisor and the head die or fall silent. No saved work is lost, and no process is left."""

import shutil
import signal
from pathlib import Path

import psutil
import pytest

import loki
from tests.kit.cluster import ADDRESS
from tests.kit.project import reviewer, until

pytestmark = pytest.mark.timeout(400)

LEASE = 12
FIRST_AND_SLOW = ["first", {"id": "slow", "dependsOn": ["first"]}]
# The slow task writes half of its work and leaves a daemon. It finishes once it is handed that half again.
AGENT = """
    [ $name = first ] && { echo done >> first.txt; exit; }
    [ -e half.txt ] && { echo "$LOKI_NODE" > rest.txt; exit; }
    echo half > half.txt; setsid env -i LOKI_NODE=daemon sleep 1000 >/dev/null 2>&1 &
    mark began; await late; echo late > late.txt; mark finished"""


@pytest.fixture
def cluster(machines, project):
    """Two live nodes, whatever the last test has killed."""
    if not machines.head:
        machines.start_head()
    machines.add_nodes(*{"north", "south"}.difference(node.name for node in machines.nodes))
    machines.admit(project)
    machines.agent(project, AGENT, LEASE)
    yield machines
    project.close()


def half_done(project, cluster):
    """Start the session, and return the slow task's node once its first half has been saved here."""
    session_id = project.start(FIRST_AND_SLOW, cluster=ADDRESS).session_id
    node = cluster.marked("began")
    until(lambda: project.git("for-each-ref", f"refs/loki/{session_id}/slow"))
    return node


def assert_all_has_landed_once(project, status):
    assert status.session.exit_code == 0, status.session.reason
    assert project.landed() == ["first", "slow"]
    assert (project.show("first.txt"), project.show("half.txt")) == ("done", "half")
    assert "late.txt" not in project.files()
    assert [task.counted_attempts for task in project.client.tasks()] == [1, 1]


def test_a_killed_supervisor_leaves_nothing_and_the_next_goes_on(project, cluster):
    half_done(project, cluster)
    psutil.Process(project.client.status().session.pid).kill()
    cluster.await_rest()
    until(lambda: not project.processes())
    assert_all_has_landed_once(project, project.resume())


def test_nothing_outlives_a_silent_supervisor_which_goes_on_when_it_wakes(project, cluster):
    half_done(project, cluster)
    asleep = project.processes()
    for process in asleep:
        process.send_signal(signal.SIGSTOP)
    cluster.await_rest()
    for process in asleep:
        process.send_signal(signal.SIGCONT)
    assert_all_has_landed_once(project, project.client.wait())


def test_a_node_that_comes_back_late_lands_nothing(project, cluster):
    node = half_done(project, cluster)
    loki_there = [each for each in node.work() if "loki.node" in each.cmdline()]
    for process in loki_there:
        process.send_signal(signal.SIGSTOP)
    (node.scratch / "late").touch()
    cluster.marked("finished")
    status = project.client.wait()
    for process in loki_there:
        process.send_signal(signal.SIGCONT)
    cluster.await_rest()
    assert_all_has_landed_once(project, status)
    assert not project.git("for-each-ref", "refs/loki/")


def test_a_node_that_dies_costs_no_attempt(project, cluster):
    node = half_done(project, cluster)
    node.kill_ray()
    status = project.client.wait()
    assert_all_has_landed_once(project, status)
    assert project.show("rest.txt") == project.client.tasks()[1].node != node.name
    assert any(f"Node {node.name}" in warning and "was lost" in warning for warning in status.warnings)
    cluster.await_rest()
    cluster.retire(node)


def test_a_review_outlasts_its_node(project, cluster):
    script = f"[ $name = reviewer ] && {{ mark reviewing; await go; }}\n{reviewer('true')}\necho a > a.txt"
    cluster.agent(project, script, LEASE)
    project.start(["a"], cluster=ADDRESS, review=True)
    cluster.retire(cluster.marked("reviewing"))
    cluster.mark("go")
    assert project.client.wait().session.exit_code == 0
    assert [each.standing for each in project.client.report().requirements] == ["proved"]


def test_a_node_with_other_code_is_left_out_and_one_that_joins_later_is_used(project, cluster):
    def with_other_code(home):
        shutil.copytree(Path(loki.__file__).parent, home / "code/loki")
        with open(home / "code/loki/files.py", "a") as file:
            file.write("# changed\n")
        return {"PYTHONPATH": str(home / "code")}

    (odd,) = cluster.add_nodes("odd", env=with_other_code)
    cluster.agent(project, "mark $name; await go; echo $LOKI_NODE > $name.txt", LEASE)
    started = project.start(list("abcde"), cluster=ADDRESS, jobs=5)
    assert any(each.startswith("Node odd is left out. It has Loki") for each in started.notices)
    until(lambda: "waiting for a seat on the cluster" in [task.activity for task in project.client.tasks()])
    (late,) = cluster.add_nodes("late", seats=1)
    until(lambda: any(late.scratch.glob("[a-e]")), 90)
    cluster.mark("go")
    assert project.client.wait().session.exit_code == 0
    names = [task.node.partition("-")[0] for task in project.client.tasks()]  # Ray may still list a dead namesake
    assert sorted(names) == ["late", "north", "north", "south", "south"]
    cluster.retire(odd)
    cluster.retire(late)


def test_a_dead_head_ends_the_run_with_the_fix_and_the_work_goes_on_here(project, cluster):
    half_done(project, cluster)
    cluster.head.pull_the_plug()
    session = project.client.wait().session
    assert session.exit_code == 4
    assert "--cluster off" in session.next_step
    cluster.await_rest()
    until(lambda: not project.processes())
    assert_all_has_landed_once(project, project.resume(cluster="off"))
    assert project.client.tasks()[1].node is None


def test_a_cluster_that_lets_anyone_in_is_refused(project, machines):
    machines.shut_down()
    machines.start_head(RAY_AUTH_MODE="disabled")
    machines.admit(project)
    done = project.loki("start", project.task_file(["a"]), "--cluster", ADDRESS)
    assert done.returncode == 4
    assert "RAY_AUTH_MODE=disabled" in done.stderr
