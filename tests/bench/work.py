"""What real work costs, beside release 0.1.0: turns for conflicts, installs and checks, and the end of a session.

The agent is a script, as the `custom` provider. No agent CLI is on the PATH.
"""

import ast
import subprocess
import sys
import tarfile
import time
from functools import cache

import platformdirs

from tests.bench import released
from tests.bench.rig import commit_all, header, median_of, repository, row, timed
from tests.kit.project import WRITE_OWN_FILE, reviewer

PROJECT = "more-itertools==10.5.0"
SETUP = 'python -m venv .venv && .venv/bin/pip install -q -e . pytest==8.3.3 && echo install >> "$SCRATCH/log"'
SUITE = ".venv/bin/python -m pytest -q tests"
AGENT_SECONDS = 5

_CACHE = platformdirs.user_cache_path("loki-tests")


@cache
def package_settings():
    """Where pip finds packages on this machine."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings = {}
    for line in listed.splitlines():
        key, _, value = line.partition("=")
        name = key.rpartition(".")[2]
        if name in ("index-url", "cert", "trusted-host", "proxy"):
            settings[f"PIP_{name.upper().replace('-', '_')}"] = ast.literal_eval(value)
    return settings


@cache
def project_archive():
    folder = _CACHE / PROJECT.replace("==", "-")
    if not any(folder.glob("*.tar.gz")):
        options = ["-q", "--no-deps", "--no-binary", PROJECT.partition("=")[0], "-d", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, PROJECT], check=True)
    return next(folder.glob("*.tar.gz"))


def start(project, tasks, *flags, env):
    (project.bin / "claude").unlink()
    argv = [sys.executable, "-m", "loki", "start", project.task_file(tasks), "--provider", "custom", *flags]
    return timed(project, argv, **env)


def ids(count):
    return [f"t{number}" for number in range(count)]


def turns(files, edit, count, env):
    """All agents start from the same commit, and resolve a conflict correctly."""
    with repository() as project:
        project.commit(files)
        project.agent(f"mark up-$name; until [ $(ls $SCRATCH | grep -c ^up-) = {count} ]; do sleep 0.1; done\n{edit}")
        start(project, ids(count), "--no-review", "--merge", "-j", str(count), env=env)
        (name,) = files
        assert set(ids(count)) <= set((project.root / name).read_text().split())
        return sum(len(project.prompts(id)) for id in ids(count))


def changelog(env):
    edit = """[ $TURN = 1 ] && echo "- $name" >> CHANGELOG.md || sed -i.old '/^[<=>]/d' CHANGELOG.md; rm -f *.old"""
    return turns({"CHANGELOG.md": "# Changelog\n\n- The start\n"}, edit, 8, env)


def one_line(count, env):
    edit = 'landed=$(grep -m 1 ^start line.txt); echo "$landed $name" > line.txt'
    return turns({"line.txt": "start\n"}, edit, count, env)


def real_project(env):
    """Seconds for 16 tasks that each add a test, and the number of installs."""
    with repository(files=0) as project:
        with tarfile.open(project_archive()) as files:
            files.extractall(project.folder / "source", filter="data")
        for entry in next((project.folder / "source").iterdir()).iterdir():
            entry.rename(project.root / entry.name)
        commit_all(project)
        project.agent(f"sleep {AGENT_SECONDS}; printf 'def test_%s():\\n    assert 1\\n' $name > tests/test_$name.py")
        flags = ("--no-review", "--merge", "--setup", SETUP, "--check", SUITE)
        seconds = start(project, ids(16), *flags, env=env | package_settings())
        assert len(list(project.root.glob("tests/test_t*.py"))) == 16
        return seconds, len((project.scratch / "log").read_text().split())


def ending():
    """From the last landing to the exit: seconds, the reviewer's turns, and rounds of the check."""
    with repository() as project:
        project.agent(f"{reviewer('test -e t19.txt')}\n{WRITE_OWN_FILE}")
        start(project, ids(20), "--check", '[ -n "$LOKI_TASK_ID" ] || echo round >> "$SCRATCH/log"', env={})
        ended = time.time()
        last = max(task.completed_at for task in project.client.tasks())
        rounds = len((project.scratch / "log").read_text().split()) - 1  # the first was on the base
        return ended - last.timestamp(), len(project.prompts("reviewer")), rounds


def run(wanted, runs):
    both = ({}, released.environment())
    header("Work", "Loki", "0.1.0")
    if wanted("changelog"):
        counts = [median_of(runs, lambda env=env: changelog(env)) for env in both]
        row("8 tasks that each add a changelog line", *(f"{count:g} turns" for count in counts))
    if wanted("line"):
        for count in (5, 20):
            row(f"{count} tasks that edit one line", *(f"{one_line(count, env)} turns" for env in both))
    if wanted("project"):
        results = [real_project(env) for env in both]
        row(f"16 tasks on {PROJECT}", *(f"{seconds:.0f} s, installs: {installs}" for seconds, installs in results))
    if wanted("ending"):
        seconds, reviews, rounds = ending()
        summary = f"{seconds:.2f} s, reviewer turns: {reviews}, rounds of checks: {rounds}"
        row("from the last landing to the exit, with 20 requirements proved", summary, "")
