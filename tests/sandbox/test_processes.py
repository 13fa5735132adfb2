"""Starting and ending a process works alike in every fence."""

import asyncio
import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from loki.sandbox.tree import ProcessTree
from tests.kit.project import until

WITHOUT_ADOPTION = """
import asyncio, os, pathlib
from loki.sandbox import guard
guard.ADOPTS = False
run, _ = guard.fork_guarded()
from loki.sandbox.spawning import SpawnSpec
from loki.sandbox.tree import ProcessTree

async def main():
    tree = ProcessTree(run + ":work", os.getppid())
    orphan = "(env -i SCRATCH=$SCRATCH {}=1 sleep 600 &)"
    spec = SpawnSpec(pathlib.Path("/"), os.environ)
    await (await tree.spawn(["sh", "-c", orphan.format("FIRST")], spec)).gone
    child = await tree.spawn(["sh", "-c", orphan.format("SECOND") + "; echo up; sleep 600"], spec)
    await anext(child.lines())
    print(os.getpid(), flush=True)
    await child.gone

asyncio.run(main())
"""


def in_a_tree(work):
    async def main():
        tree = ProcessTree(os.urandom(6).hex())
        try:
            return await work(tree)
        finally:
            await tree.end()

    return asyncio.run(main())


def test_an_agent_has_its_grace_period_though_the_shell_above_it_ends_at_once(rig):
    agent = 'trap "sleep 0.1; touch saved; exit" TERM; echo up; while :; do sleep 0.02; done'

    async def work(tree):
        child = await tree.spawn(["sh", "-c", f"sh -c '{agent}'; :"], rig.spec())
        await anext(child.lines())
        await child.end()

    in_a_tree(work)
    assert (rig.place().path / "saved").exists()
    assert not rig.project.processes()


def test_the_exit_code_is_the_commands_own_and_nothing_outlives_it(rig):
    async def work(tree):
        script = "trap 'exit 7' TERM; (setsid sleep 600 &); echo up; sleep 600 & wait"
        child = await tree.spawn(["sh", "-c", script], rig.spec())
        await anext(child.lines())
        return await child.end(), rig.project.processes()

    assert in_a_tree(work) == (7, [])


def test_each_command_has_a_pid_of_its_own_or_health_says_so(rig):
    is_a_limit = any("pid" in limit for limit in rig.confinement.fence.limits())
    assert (rig.output("echo $$") == rig.output("echo $$", name="2")) == is_a_limit


def test_a_program_that_cannot_start_is_an_error_and_not_an_exit_code(rig):
    (rig.place().path / "plain").touch()
    with pytest.raises(FileNotFoundError) as missing:
        in_a_tree(lambda tree: tree.spawn(["no-such-agent"], rig.spec()))
    assert missing.value.filename == "no-such-agent"
    with pytest.raises(PermissionError):
        in_a_tree(lambda tree: tree.spawn(["./plain"], rig.spec()))


def test_a_library_that_the_repository_names_is_loaded_only_inside_the_fence(rig):
    rig.settings["env"] = {"LD_PRELOAD": "/no/such/library.so"}
    lines = rig.output('echo "$LD_PRELOAD"').splitlines()
    assert lines[-1] == "/no/such/library.so"
    assert len(lines) <= 2  # the loader complains once for each program that it starts


def test_processes_are_never_listed_on_the_event_loop(rig, monkeypatch):
    threads = set()
    list_pids = psutil.pids

    def watched():
        threads.add(threading.current_thread())
        return list_pids()

    async def work(tree):
        child = await tree.spawn(["sleep", "600"], rig.spec(), label="a")
        await tree.pause()
        await tree.resume()
        await tree.use()
        await child.end()

    monkeypatch.setattr(psutil, "pids", watched)
    in_a_tree(work)
    assert threads and threading.main_thread() not in threads


def test_where_nothing_adopts_orphans_their_os_session_gives_them_away(empty):
    """So it is on macOS, which also shows no environment for its own programs."""
    with subprocess.Popen([sys.executable, "-c", WITHOUT_ADOPTION], stdout=subprocess.PIPE) as guard:
        supervisor = int(guard.stdout.readline())
        until(lambda: empty.processes("SECOND"))
        left_by_the_first = empty.processes("FIRST")
        os.kill(supervisor, signal.SIGKILL)
    assert not left_by_the_first
    assert not empty.processes()
