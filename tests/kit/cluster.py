"""A Ray cluster on this machine, for a process whose network has loopback alone.

Ray asks cloud metadata addresses and posts a usage report even when told not to, so it never starts anywhere else.
The head is on the project's machine. Each node has its own processes, home and Ray folder, and cannot see the
projects' folder or another node's.
"""

import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.kit.project import system_tools, until

HEAD = "127.0.0.2"
ADDRESS = f"{HEAD}:6379"
NAMESPACES = ("--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
"""The options of `unshare` that a `Cluster` needs around it."""

_IP = shutil.which("ip", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
_RAY_FOLDER = "/mnt"  # a test's own folder is too long for Ray's sockets
_START = [str(Path(sys.executable).with_name("ray")), "start", "--object-store-memory=80000000"]
_NO_REPORT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
_FRUGAL = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}
_AS_IN_THE_MANUAL = {
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_worker_niceness": "0",
    "RAY_worker_oom_score_adjustment": "0",
}
_ONE_MACHINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # else the head and a driver look for a route to the outside


class Host:
    """A machine that runs Ray."""

    def __init__(self, name, home, process):
        self.name = name
        self.home = home
        self.scratch = home / "scratch"
        self.process = process

    def processes(self):
        """Ray's daemons leave their parent. On the head, which has no process table of its own, HOME tells them."""
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid == self.process.pid:
                    found.update(process.children(recursive=True))
                elif process.environ().get("HOME") == str(self.home):
                    found.add(process)
        return found

    def work(self):
        """Loki's own processes on this node, and those of its agents and checks."""
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if "loki.node" in process.cmdline() or "LOKI_NODE" in process.environ():
                    found.append(process)
        return found

    def runs(self):
        """The folders that runs have here."""
        return list(self.home.glob("loki/nodes/runs/*"))

    def kill_ray(self):
        next(each for each in self.processes() if each.name() == "raylet").kill()

    def pull_the_plug(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, folder, projects):
        """`projects` is the folder that no node can see."""
        assert [name for _, name in socket.if_nameindex() if _has_an_address(name)] in ([], ["lo"])
        subprocess.run([_IP, "link", "set", "lo", "up"], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", _RAY_FOLDER], check=True)
        (folder / "hosts").mkdir(parents=True)
        self.head = None
        self.nodes = []
        self._hosts = folder / "hosts"
        self._projects = projects
        self._path = os.pathsep.join(map(str, (Path(sys.executable).parent, system_tools(folder / "tools"))))
        self._token = secrets.token_hex(16)
        self._started = 0

    def start_head(self, **variables):
        """It runs no tasks itself."""
        shutil.rmtree(f"{_RAY_FOLDER}/ray", ignore_errors=True)  # an earlier head has left its address there
        options = ["--head", f"--node-ip-address={HEAD}", "--num-cpus=0", f"--temp-dir={_RAY_FOLDER}/ray"]
        options += ["--include-dashboard=false", "--disable-usage-stats"]
        self.head = self._start("head", [], options, lambda home: _ONE_MACHINE | variables)
        self._await_start(self.head)

    def add_nodes(self, *names, seats=2, env=lambda home: {}):
        """`env` gives the further variables of the node with that home."""
        added = [self._start_node(name, seats, env) for name in names]
        for node in added:
            self._await_start(node)
        self.nodes += added
        return added

    def retire(self, node):
        node.pull_the_plug()
        self.nodes.remove(node)

    def shut_down(self):
        for host in filter(None, (*self.nodes, self.head)):
            host.pull_the_plug()
        self.nodes.clear()

    def admit(self, project):
        """Give a project's user the token. What earlier projects' agents have left on the nodes is cleared away."""
        self._give_token(project.home)
        project.setenv(**_ONE_MACHINE)
        for node in self.nodes:
            shutil.rmtree(node.scratch)
            (node.scratch / "prompts").mkdir(parents=True)
        self.agent(project, None)

    def agent(self, project, script, lease=60):
        """Like `project.agent`. The script travels in the settings, and `$SCRATCH` is each node's own."""
        if script:
            project.agent(script)
        command = ["sh", "-c", (project.folder / "agent.sh").read_text()]
        (project.home / "loki/config.toml").write_text(
            f'cluster_lease = {lease}\nprovider = "custom"\n[sandbox]\nwritable = ["~/scratch", "{project.scratch}"]\n'
            f"[custom]\ncommand = {json.dumps(command)}\n"
        )

    def mark(self, name):
        for node in self.nodes:
            (node.scratch / name).touch()

    def marked(self, name):
        """Wait until an agent has made this mark, and return its node."""
        return until(lambda: next((node for node in self.nodes if (node.scratch / name).exists()), None), 90)

    def prompts(self, name):
        return [path.read_text() for node in self.nodes for path in sorted(node.scratch.glob(f"prompts/{name}.*"))]

    def await_rest(self):
        """Wait until Loki has left no process and no run's folder on any node."""
        until(lambda: not any(node.work() or node.runs() for node in self.nodes), 60, 0.1)

    def _start_node(self, name, seats, env):
        view = f"""
            mount --bind "$HOME" {_RAY_FOLDER}
            mount -t tmpfs tmpfs {shlex.quote(str(self._projects))}
            mount -t tmpfs tmpfs {shlex.quote(str(self._hosts))}
            mkdir -p "$HOME" && mount --bind {_RAY_FOLDER} "$HOME"
            mount -t tmpfs tmpfs {_RAY_FOLDER}
        """
        number = self._started + 3
        options = [f"--address={ADDRESS}", f"--node-ip-address=127.0.0.{number}", f"--node-name={name}"]
        options += [f"--num-cpus={seats}"]
        options += [f"--min-worker-port={10000 + number * 500}", f"--max-worker-port={10499 + number * 500}"]
        namespaces = ["unshare", *(option for option in NAMESPACES if option != "--net")]
        return self._start(name, namespaces, options, env, view)

    def _start(self, name, namespaces, options, env, before=""):
        """The shell stays when Ray has died, as a machine does. On a busy one Ray may need a second try."""
        self._started += 1
        home = self._hosts / f"{name}-{self._started}"
        (home / "scratch/prompts").mkdir(parents=True)
        self._give_token(home)
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # else the head asks which cloud it is in
        variables = {"HOME": str(home), "LOKI_HOME": str(home / "loki"), "SCRATCH": str(home / "scratch")}
        variables |= {"LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1", "TEST_KIT": str(Path(__file__).parent)}
        variables |= _NO_REPORT | _FRUGAL | _AS_IN_THE_MANUAL | env(home)
        variables["PATH"] = os.pathsep.join(
            filter(None, [*variables.get("PATH", "").split(os.pathsep)[:1], self._path])
        )
        script = f'set -e\n{before}\n"$@" || "$@"\necho "has started"\nwhile :; do sleep 1000 & wait; done'
        with open(home / "ray.log", "w") as log:
            argv = [*namespaces, "sh", "-c", script, "sh", *_START, *options]
            process = subprocess.Popen(argv, env=variables, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return Host(name, home, process)

    def _await_start(self, host):
        log = host.home / "ray.log"
        until(lambda: host.process.poll() is not None or "has started" in log.read_text(), 180, 0.1)
        assert host.process.poll() is None, log.read_text()

    def _give_token(self, home):
        (home / ".ray").mkdir(exist_ok=True)
        (home / ".ray/auth_token").write_text(self._token)


def _has_an_address(interface):
    """A new network namespace may hold tunnel devices, which are down."""
    return any(each.family == socket.AF_INET for each in psutil.net_if_addrs().get(interface, []))
