"""What every measurement stands on: a throw-away repository, and the model-free `claude` on its PATH."""

import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.kit.project import Project, replaced_environment, system_tools

_TOOLS = tempfile.TemporaryDirectory(prefix="loki-bench-")


@dataclass
class Job:
    id: str
    seconds: float
    needs: list[str] = field(default_factory=list)

    @property
    def title(self):
        """The agent reads its job from this."""
        return f"job_{self.id}_{self.seconds:g}_end"


@contextmanager
def repository(files=1, agent=None):
    """`agent` replaces the script of the model-free `claude`."""
    with tempfile.TemporaryDirectory(prefix="loki-bench-") as folder:
        project = Project(Path(folder).resolve(), system_tools(Path(_TOOLS.name)))
        shutil.copy(Path(__file__).with_name("claude.sh"), project.bin / "claude")
        if agent:
            (project.bin / "claude").write_text(agent)
        project.write({f"src/{n // 100}/{n}.py": f"VALUE = {n}\n" * 20 for n in range(files)})
        project.git("init", "-q", "-b", "main")
        commit_all(project)
        with replaced_environment(project):
            yield project


def commit_all(project):
    project.git("add", "-A")
    project.git("-c", "gc.auto=0", "commit", "-qm", "Prepare", "--allow-empty")


def task_file(project, jobs, estimates=False):
    listed = [
        {"id": job.id, "title": job.title, "dependsOn": job.needs, **({"estimate": job.seconds} if estimates else {})}
        for job in jobs
    ]
    return project.task_file(listed)


def timed(project, argv, **env):
    """Seconds from start to exit. The command must succeed."""
    with tempfile.TemporaryFile() as output:
        how = {"cwd": project.root, "env": project.env | env, "stdin": subprocess.DEVNULL}
        began = time.perf_counter()
        code = subprocess.run(argv, stdout=output, stderr=output, **how).returncode
        seconds = time.perf_counter() - began
        output.seek(0)
        assert code == 0, output.read()[-3000:].decode(errors="replace")
    return seconds


def require_merged(project, jobs):
    merged = set(project.git("ls-tree", "--name-only", "main").split())
    missing = [job.id for job in jobs if f"done-{job.id}.txt" not in merged]
    assert not missing, f"not merged: {missing}"


def median_of(runs, measure):
    return statistics.median(measure() for _ in range(runs))


def seconds_of(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
