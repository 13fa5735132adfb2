"""Each live worktree has a number, ports and a Compose project of its own."""

import re
import socket
from contextlib import closing

import pytest

from loki.contract.settings import Settings
from loki.sandbox import slots
from loki.workspace.confinement import Purpose
from tests.sandbox.rig import Rig

FAR = 900  # the sessions of other tests take the low numbers


def test_two_sessions_share_no_slot_and_no_port(project):
    project.setenv(PORT="3000", COMPOSE_PROJECT_NAME="app")
    with closing(Rig(project, "auto")) as first, closing(Rig(project, "auto")) as second:
        envs = [first.spec(name="1").env, first.spec(name="2").env, second.spec(name="3").env]
        assert first.spec(Purpose.CHECK).env["LOKI_SLOT"] == envs[0]["LOKI_SLOT"]
        deployment = first.confinement.unconfined(first.place()).env
    assert len({env["LOKI_SLOT"] for env in envs}) == 3
    assert len({int(env["PORT"]) + offset for env in envs for offset in range(10)}) == 30
    assert len({env["COMPOSE_PROJECT_NAME"] for env in envs}) == 3
    assert all(re.fullmatch(r"loki-[a-z0-9_-]+", env["COMPOSE_PROJECT_NAME"]) for env in envs)
    assert (deployment["PORT"], deployment["COMPOSE_PROJECT_NAME"]) == ("3000", "app")


def test_a_slot_is_passed_over_while_it_is_held_or_one_of_its_ports_is_in_use():
    def number_taken():
        slot = slots.take([FAR])
        slot.release()
        return slot.number

    held = slots.take([FAR])
    assert number_taken() != held.number == FAR
    held.release()
    with socket.create_server(("127.0.0.1", held.port + 9)):
        assert number_taken() != FAR
    assert number_taken() == FAR


def test_only_checks_are_told_that_they_run_in_ci(project):
    with closing(Rig(project, "auto")) as rig:
        assert [purpose for purpose in Purpose if rig.spec(purpose).env.get("CI") == "1"] == [Purpose.CHECK]


@pytest.mark.parametrize("env", [{"A=B": "x"}, {"LOKI_SLOT": "1"}, {"TMPDIR": "/tmp"}, {"A": "\0"}, {"A": ["x"]}])
def test_a_variable_that_cannot_be_set_is_refused(env):
    with pytest.raises(ValueError, match="env"):
        Settings(env=env)
