"""What is refused before Ray starts."""

import socket
import subprocess
import sys
from importlib.util import find_spec

import pytest


@pytest.fixture
def nobody():
    """An address on loopback where nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.ray
@pytest.mark.slow
@pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")
def test_a_cluster_that_cannot_be_reached_loses_nothing(project, nobody):
    project.agent("[ -e half.txt ] || { echo half > half.txt; mark began; await never; }; echo rest > rest.txt")
    project.start(["a"])
    project.marked("began")
    project.client.stop()
    for command in (["resume"], ["health"], ["start", "--new", project.task_file(["b"])]):
        done = project.loki(*command, "--cluster", nobody)
        assert (done.returncode, done.stdout) == (4, "")
        assert f"{nobody} cannot be reached: Connection refused" in " ".join(done.stderr.split())
    assert len(project.client.sessions()) == 1
    assert project.resume().session.exit_code == 0
    assert project.show("half.txt") == "half"


@pytest.mark.parametrize(
    ("address", "advice"),
    [("ray://head:10001", "not Ray Client"), ("local", "HOST:PORT"), ("head:99999", "HOST:PORT"), ("a..b:1", "HOST")],
)
def test_an_address_that_names_no_head_is_refused(project, address, advice):
    done = project.loki("start", project.task_file(["a"]), "--cluster", address)
    assert done.returncode == 2
    assert advice in " ".join(done.stderr.split())


def test_a_repository_cannot_choose_where_its_code_is_sent(project, nobody):
    project.commit({"loki.toml": f'cluster = "{nobody}"\n'})
    done = project.loki("start", project.task_file(["a"]))
    assert done.returncode == 2
    assert "only the user may set" in " ".join(done.stderr.split())


def test_off_overrules_the_users_setting(project, nobody):
    project.configure(f'cluster = "{nobody}"')
    assert project.run(["a"], cluster="off").session.exit_code == 0


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("filter.vault.clean", "the git filter `vault`"), ("remote.origin.promisor", "partial clone")],
)
def test_a_repository_whose_files_are_not_all_in_its_objects_stays_here(project, nobody, setting, cause):
    project.commit({".gitattributes": "*.key filter=vault\n"})
    project.git("config", setting, "true")
    done = project.loki("start", project.task_file(["a"]), "--cluster", nobody)
    assert done.returncode == 2
    assert cause in " ".join(done.stderr.split())


def test_a_local_supervisor_loads_nothing_of_the_cluster():
    listing = "import sys, loki.supervisor.supervisor, loki.operations.health; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert "loki.workspace.local" in loaded
    assert not [name for name in loaded if name.startswith(("ray", "loki.cluster", "loki.node"))]
