"""A Ray cluster of a head and two nodes on this machine: what a task costs there, and what a supervisor can carry."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from loki.contract.requests import LocalOptions
from tests.bench.race import independent
from tests.bench.rig import header, repository, row, task_file
from tests.bench.scale import TALKER
from tests.kit.cluster import ADDRESS, NAMESPACES, Cluster
from tests.kit.namespaces import unshare
from tests.kit.project import until

_TASKS = 21
_EVENTS_A_SECOND = 10
_WATCHED_SECONDS = 10


class Bench:
    def __init__(self, folder):
        self._bin = folder / "bin"
        self._bin.mkdir()
        (folder / "projects").mkdir()
        tempfile.tempdir = str(folder / "projects")
        self._cluster = Cluster(folder / "cluster", folder / "projects")
        self._cluster.start_head()
        variables = {"PATH": str(self._bin), "RATE": str(_EVENTS_A_SECOND)}
        self._cluster.add_nodes("north", "south", seats=32, env=lambda home: variables)

    @contextmanager
    def project(self, **how):
        with repository(**how) as project:
            shutil.copy(project.bin / "claude", self._bin)
            self._cluster.admit(project)
            (project.home / "loki/config.toml").write_text('[sandbox]\nwritable = ["~/scratch"]\n')
            yield project
        self._cluster.await_rest()

    def one_by_one(self, address, files):
        """Seconds until the first task has landed, and for each later one."""
        with self.project(files=files) as project:
            began = time.time()
            options = LocalOptions(review=False, jobs=1, checks=["true"], cluster=address)
            project.client.start(task_file(project, independent([0] * _TASKS)), options=options)
            assert project.client.wait().session.exit_code == 0
            landed = sorted(task.completed_at.timestamp() for task in project.client.tasks())
        return landed[0] - began, (landed[-1] - landed[0]) / (_TASKS - 1)

    def crowd(self, count):
        """For the supervisor and for its Ray driver: the share of a core, and the memory."""
        with self.project(agent=TALKER) as project:
            both = _start(project, count, count)
            until(lambda: sum(len(list(node.scratch.glob("up-*"))) for node in self._cluster.nodes) == count, 180)
            time.sleep(2)
            before = [_cpu(process) for process in both]
            time.sleep(_WATCHED_SECONDS)
            shares = [(_cpu(process) - was) / _WATCHED_SECONDS for process, was in zip(both, before, strict=True)]
            return [(share, process.memory_info().rss) for share, process in zip(shares, both, strict=True)]

    def landings(self, jobs):
        """The CPU seconds that a task takes of the supervisor, its git processes and its driver."""
        count = 2 * jobs
        with self.project() as project:
            both = _start(project, count + 1, jobs, checks=["true"])
            began = sum(map(_cpu, both))
            while project.client.status().session.completed_tasks < count:
                used = sum(map(_cpu, both)) - began
                landed = project.client.status().session.completed_tasks
                time.sleep(0.2)
            return used / landed


def _start(project, count, jobs, **options):
    options = LocalOptions(review=False, jobs=jobs, cluster=ADDRESS, **options)
    project.client.start(task_file(project, independent([0] * count)), options=options)
    supervisor = psutil.Process(project.client.status().session.pid)
    return supervisor, next(each for each in supervisor.children() if "loki.cluster.driver" in each.cmdline())


def _cpu(process):
    return sum(process.cpu_times()[:4])


def _measure(bench, runs):
    header("Repository", "A task here", "On the cluster", "Extra", "Until the first landing, here and there")
    for files in (10, 20_000):
        here, there = (
            [*map(statistics.median, zip(*(bench.one_by_one(address, files) for _ in range(runs)), strict=True))]
            for address in ("off", ADDRESS)
        )
        each = [f"{seconds:.2f} s" for seconds in (here[1], there[1], there[1] - here[1])]
        row(f"{files:,} files", *each, f"{here[0]:.1f} s and {there[0]:.1f} s")
    header("Agents", "Supervisor", "Its Ray driver", "CPU of both, and of git, for each task that lands")
    for count in (16, 64):
        uses = [f"{share:.0%} of a core, {memory / 1e6:.0f} MB" for share, memory in bench.crowd(count)]
        row(count, *uses, f"{bench.landings(count) * 1000:.0f} ms")


def run(_wanted, runs):
    """Ray starts only where the network has loopback alone."""
    inside = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-m", __name__, str(runs)]
    subprocess.run([*unshare(*NAMESPACES), *inside], cwd=Path(__file__).parents[2], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="loki-bench-", ignore_cleanup_errors=True) as top:
        _measure(Bench(Path(top)), int(sys.argv[1]))
