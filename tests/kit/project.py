"""A user's machine in a temp folder: a home, a git checkout, and a scripted agent as the `custom` provider.

    project.agent('echo hi > "$LOKI_TASK_ID.txt"')     # a shell script; see `agent`
    status = project.run(["a", {"id": "b", "dependsOn": ["a"]}], checks=["true"])
    project.loki("status", "--json").json

The environment is built from nothing, and its PATH holds no agent CLI.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from loki import Client, LokiError
from loki.contract.requests import LocalOptions

WRITE_OWN_FILE = 'echo "$LOKI_TASK_ID" > "$LOKI_TASK_ID.txt"; echo "Wrote $LOKI_TASK_ID.txt"'
AGENT_CLIS = ("claude", "codex", "gemini", "gh")

_SCANNER_RULES = platformdirs.user_cache_path("loki-tests") / "scanner-rules"  # compiling them takes seconds

_PRELUDE = """\
name=${LOKI_TASK_ID:-$LOKI_ROLE}
TURN=1; while [ -e "$SCRATCH/prompts/$name.$TURN" ]; do TURN=$((TURN + 1)); done
PROMPT="$SCRATCH/prompts/$name.$TURN"; cat > "$PROMPT"
mark() { : > "$SCRATCH/$1"; }
await() { until [ -e "$SCRATCH/$1" ]; do sleep 0.02; done; }
"""
# A script that is not written for a planner has nothing to offer when a task is about to fail, or a list is ordered.
_NO_MENDING = """\
[ "$name" = planner ] && grep -qE '^<(trouble|tasks_to_order)>' "$PROMPT" && { echo '{"tasks": []}'; exit; }
"""


def reviewer(condition, proof=""):
    """For an agent script: as the reviewer, find every requirement met if the shell `condition` holds.

    A met one gets the `proof`. The default one asks for a commit that the files before the work do not have.
    """
    script = Path(__file__).with_name("reviewer.py")
    return f"""if [ $name = reviewer ]; then
        {condition} && met=true || met=false
        python -I -S {shlex.quote(str(script))} "$PROMPT" $met {shlex.quote(proof)}
        exit
    fi"""


def wait_for(name):
    """For a check or another command: what `await` is in an agent script."""
    return f'until [ -e "$SCRATCH/{name}" ]; do sleep 0.02; done'


def until(condition, seconds=30, step=0.02):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(step)
    return value


def system_tools(folder):
    """A folder of links to the system's programs, without any agent CLI that is installed among them."""
    folder.mkdir(exist_ok=True)
    # On macOS these come from Homebrew, and so lie elsewhere.
    found = [shutil.which(name) for name in ("git", "git-lfs", "fish", "jq", "flock", "setsid")]
    for program in (*map(Path, filter(None, found)), *Path("/usr/bin").iterdir(), *Path("/bin").iterdir()):
        if program.name not in AGENT_CLIS and not os.path.lexists(folder / program.name):
            (folder / program.name).symlink_to(program)
    return folder


@contextmanager
def replaced_environment(project):
    """This process gets the project's environment, and the project is cleared up afterwards."""
    outside = dict(os.environ)
    os.environ.clear()
    os.environ.update(project.env)
    try:
        yield project
    finally:
        project.close()
        os.environ.clear()
        os.environ.update(outside)


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


class Command(subprocess.Popen):
    def __exit__(self, failure, *rest):
        """A test that has failed does not wait for it."""
        if failure:
            self.kill()
        super().__exit__(failure, *rest)


class Project:
    def __init__(self, folder, tools):
        self.folder = folder
        self.root, self.home, self.scratch, self.bin = (folder / name for name in ("app", "home", "scratch", "bin"))
        for each in (self.root, self.home / "loki", self.scratch / "prompts", self.bin):
            each.mkdir(parents=True)
        self.program = [sys.executable, "-m", "loki"]
        self.env = {
            "HOME": str(self.home),
            "LOKI_HOME": str(self.home / "loki"),
            "PATH": os.pathsep.join(map(str, (self.bin, Path(sys.executable).parent, tools))),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # a check that runs pytest would load those of these tests
            "SCRATCH": str(self.scratch),
            "TEST_KIT": str(Path(__file__).parent),  # the fence hides what lies in /tmp, unless a variable names it
            "KF_RULE_CACHE_DIR": str(_SCANNER_RULES),
        }
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.configure()
        self.agent(WRITE_OWN_FILE)

    @property
    def client(self):
        """In this process, whose environment the `project` fixture has replaced."""
        return Client(self.root)

    def setenv(self, **variables):
        self.env |= variables
        os.environ.update(variables)

    def use(self, model, provider, **how):
        """Put a real CLI on the PATH, and point it at a stand-in model server."""
        env = model.environment(provider, self.home, **how)
        self.setenv(**{**env, "PATH": os.pathsep.join((env["PATH"].split(os.pathsep)[0], self.env["PATH"]))})

    def configure(self, top=""):
        """Write the user's config.toml, with further top-level keys."""
        (self.home / "loki/config.toml").write_text(
            f"{top}\n[sandbox]\nwritable = [{json.dumps(str(self.scratch))}]\n"
            f'[custom]\ncommand = ["sh", {json.dumps(str(self.folder / "agent.sh"))}]\n'
        )

    def agent(self, script):
        """It has $PROMPT (a file), $TURN (from 1, per task), `mark NAME` and `await NAME` (files in $SCRATCH)."""
        no_mending = "" if "planner" in script else _NO_MENDING
        (self.folder / "agent.new").write_text(_PRELUDE + no_mending + script + "\n")
        (self.folder / "agent.new").replace(self.folder / "agent.sh")

    def mark(self, name):
        (self.scratch / name).touch()

    def marked(self, *names):
        until(lambda: all((self.scratch / name).exists() for name in names))

    def prompts(self, name):
        """What a task's agent, or the `planner` or `reviewer`, was told on each turn."""
        found = (self.scratch / "prompts").glob(f"{name}.*")
        return [path.read_text() for path in sorted(found, key=lambda path: int(path.suffix[1:]))]

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files, message="Add files"):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.write(files)
        self.git("add", "-f", "--", *files)
        self.git("commit", "-qm", message)

    def task_file(self, tasks, **top):
        """A task is a dict or just an id. The file lies outside the checkout."""
        listed = [{"id": task} if isinstance(task, str) else task for task in tasks]
        path = self.folder / "tasks.json"
        path.write_text(json.dumps({**top, "tasks": [{"title": f"Do {task['id']}", **task} for task in listed]}))
        return str(path)

    def start(self, tasks, **options):
        return self.client.start(self.task_file(tasks), options=LocalOptions(**{"review": False, **options}))

    def run(self, tasks, **options):
        self.start(tasks, **options)
        return self.client.wait()

    def resume(self, **options):
        self.client.resume(options=LocalOptions(**options))
        return self.client.wait()

    def popen(self, *args, **how):
        how = {"cwd": self.root, "env": self.env, "stdin": subprocess.DEVNULL, "text": True, **how}
        return Command([*self.program, *args], **how)

    def loki(self, *args, input="", **how):
        """Run the real command to its end."""
        with self.popen(*args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **how) as process:
            try:
                stdout, stderr = process.communicate(input, timeout=100)
            finally:
                process.kill()
        return Finished(args, process.returncode, stdout, stderr)

    def statuses(self):
        return {task.id: str(task.status) for task in self.client.tasks()}

    @property
    def branch(self):
        return self.client.status().session.branch

    def landed(self):
        """The task ids in the branch's trailers, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Loki-Task,valueonly)", self.branch).split()

    def files(self):
        return self.git("ls-tree", "-r", "--name-only", self.branch).splitlines()

    def show(self, path):
        return self.git("show", f"{self.branch}:{path}")

    def processes(self, having="SCRATCH"):
        """Every live process that was started with this project's environment, and with that variable."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                env = process.environ()
                if process.pid != os.getpid() and env.get("SCRATCH") == str(self.scratch) and having in env:
                    found.append(process)
        return found

    def close(self):
        with suppress(LokiError):
            for session in self.client.sessions(everywhere=True):
                if not session.status.ended:
                    self.client.stop(session.id)
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
