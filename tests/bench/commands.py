"""Each command through each interface, on a small session and on a large one."""

import itertools
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

from loki.contract.requests import LocalOptions
from loki.store.events import EventLog
from tests.bench.race import independent
from tests.bench.rig import Job, header, repository, row, seconds_of, timed
from tests.kit.pulls import Forge

BARE_TYPER = "import typer\napp = typer.Typer()\n@app.command()\ndef main(n: int = 1): print(n)\napp()"
SESSION = "/api/sessions/{id}"
TOKEN = "a-token-for-the-benchmark"
DIRECT = build_opener(ProxyHandler({}))  # the proxy in the environment is for `gh`
REPEATS_OF_A_CHANGE = 3
"""The small session has enough tasks to undo this many through each interface."""


@dataclass
class Command:
    """In the line, the route and the body, `{id}` is the session's id and `{n}` a number that no other run gets."""

    line: str
    call: Callable | None = None
    """It is given the client, the id and the number."""
    route: str | None = None
    body: dict | None = None
    prepare: Callable | None = None
    """It is given the project and the number before each run, and is not timed."""


class Times(NamedTuple):
    cli: float
    times_bare_typer: float
    python: float | None
    http: float | None


def open_a_shell(client, id, n):
    with client.shell() as visit:
        subprocess.run(["true"], cwd=visit.path, env=visit.env, check=True)


def await_the_end(project, n):
    project.client.wait()


def commit_on_main(project, n):
    project.client.wait()
    project.commit({f"later-{n}.txt": "new\n"})


def land_another(project, n):
    project.client.prompt(Job(f"more{n}", 0).title)
    project.client.wait()


def await_approval(project, n):
    """Start the same tasks once more, as far as their plan."""
    client = project.client
    if not client.sessions()[0].status.ended:
        client.stop(client.sessions()[0].id)
    started = client.start(project.folder / "tasks.json", options=LocalOptions(review=False, approve=True, new=True))
    client.wait(started.session_id)


WHILE_IT_RUNS = (
    Command("status --json", lambda client, id, n: client.status(), SESSION),
    Command("inject go", lambda client, id, n: client.inject("go"), f"{SESSION}/input", {"input": "go"}),
    Command("--complete logs t"),
    Command("status", lambda client, id, n: client.overview(), f"{SESSION}/overview"),
    Command("tasks --json", lambda client, id, n: client.tasks(), f"{SESSION}/tasks"),
    Command("tasks t5", lambda client, id, n: client.task("t5"), f"{SESSION}/tasks/t5"),
    Command("logs -n 200", lambda client, id, n: list(client.logs(tail=200)), f"{SESSION}/logs"),
    Command("events -n 200", lambda client, id, n: list(client.events(tail=200)), "/api/session"),
    Command("list", lambda client, id, n: client.sessions(), "/api/sessions"),
    Command("context", lambda client, id, n: client.context(), f"{SESSION}/context"),
    Command("diff", lambda client, id, n: client.diff(), f"{SESSION}/diff"),
    Command("diff t5", lambda client, id, n: client.diff(task_id="t5"), f"{SESSION}/diff?taskId=t5"),
    Command("report", lambda client, id, n: client.report(), f"{SESSION}/report"),
    Command(
        "undo t5 --dry-run",
        lambda client, id, n: client.undo("t5", dry_run=True),
        f"{SESSION}/undo",
        {"taskId": "t5", "dryRun": True},
    ),
    Command("start ../tasks.json --dry-run", lambda client, id, n: client.preview("../tasks.json")),
    Command("health", lambda client, id, n: client.health(), "/health"),
)
TO_END_IT = ("pause", "resume", "stop", "skip prompt-1", "resume --no-review")
ONCE_IT_HAS_ENDED = (
    Command("verify", lambda client, id, n: client.verify(), f"{SESSION}/verify", {}),
    Command("shell -- true", open_a_shell),
    Command("accept R{n}", lambda client, id, n: client.accept(f"R{n}"), f"{SESSION}/accept", {"id": "R{n}"}),
    Command(
        "undo t{n} --detach",
        lambda client, id, n: client.undo(f"t{n}"),
        f"{SESSION}/undo",
        {"taskId": "t{n}"},
        prepare=await_the_end,
    ),
    Command("sync", lambda client, id, n: client.sync(), f"{SESSION}/sync", {}, prepare=commit_on_main),
)
WITH_GH = (Command("pr", lambda client, id, n: client.pr(), f"{SESSION}/pr", {}, prepare=land_another),)
"""The real `gh` talks to a stand-in for GitHub, on loopback."""
TO_TIDY_IT = ("merge", "reset", "clean")
BEFORE_IT_BEGINS = (
    Command(
        "approve --dry-run -s {id}",
        lambda client, id, n: client.pending_plan(id),
        f"{SESSION}/plan",
        prepare=await_approval,
    ),
    Command(
        "approve -s {id}", lambda client, id, n: client.approve(id), f"{SESSION}/approve", {}, prepare=await_approval
    ),
)


def inflate(folder, megabytes):
    """Half of it logs, half events."""
    with open(folder / "logs/all.txt", "a") as log:
        log.write(f"12:00:00 [t5] {'x' * 85}\n" * (megabytes * 5000))
    events = EventLog(folder / "events.jsonl", folder.name)
    for _ in range(megabytes * 1000):
        events.add("agent:output", {"message": "x" * 320, "role": "worker", "provider": "claude", "taskId": "t5"})


def start_session(project, tasks, megabytes):
    """Land the tasks, and leave the session running with a follow-up and the check `true`."""
    client = project.client
    listed = [{"id": job.id, "title": job.title} for job in independent([0] * tasks)]
    requirements = [{"id": f"R{n}", "text": f"Do t{n}.", "tasks": [f"t{n}"]} for n in range(10)]
    client.start(project.task_file(listed, requirements=requirements), options=LocalOptions(review=False))
    id = client.wait().session.id
    inflate(next((project.home / "loki").glob(f"repos/*/{id}")), megabytes)
    client.prompt(Job("live", 600).title, options=LocalOptions(checks=["true"]))


@contextmanager
def served(project):
    project.setenv(LOKI_API_TOKEN=TOKEN)
    with project.popen("serve", "--port", "0", "--json", stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["url"]
        server.terminate()


def time_command(project, url, command, runs):
    client = project.client
    numbers = itertools.count()

    def median(measure):
        results = []
        for n in itertools.islice(numbers, runs):
            if command.prepare:
                command.prepare(project, n)
            results.append(measure(client.sessions()[0].id, n))
        return statistics.median(results)

    ratios = []

    def through_cli(id, n):
        bare = timed(project, [sys.executable, "-c", BARE_TYPER])
        seconds = timed(project, ["loki", *command.line.format(id=id, n=n).split()])
        ratios.append(seconds / bare)
        return seconds

    def through_python(id, n):
        return seconds_of(lambda: command.call(client, id, n))

    def through_http(id, n):
        body = None if command.body is None else json.dumps(command.body).replace("{n}", str(n)).encode()
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        request = Request(url + command.route.format(id=id), body, headers)
        return seconds_of(lambda: DIRECT.open(request).read())

    return Times(
        cli=median(through_cli),
        times_bare_typer=statistics.median(ratios),
        python=median(through_python) if command.call else None,
        http=median(through_http) if command.route else None,
    )


def measure(tasks, megabytes, runs):
    has_gh = shutil.which("gh")
    stages = (
        (WHILE_IT_RUNS, runs),
        (map(Command, TO_END_IT), 1),
        (ONCE_IT_HAS_ENDED, REPEATS_OF_A_CHANGE),
        (WITH_GH if has_gh else (), REPEATS_OF_A_CHANGE),
        (map(Command, TO_TIDY_IT), 1),
        (BEFORE_IT_BEGINS, REPEATS_OF_A_CHANGE),
    )
    results = {}
    with repository() as project, Forge(project) if has_gh else nullcontext(), served(project) as url:
        start_session(project, tasks, megabytes)
        for commands, repeats in stages:
            for command in commands:
                results[command.line] = time_command(project, url, command, repeats)
    return results


def cell(small, large, scale=1000, digits=0):
    if small is None:
        return ""
    return f"{small * scale:.{digits}f} / {large * scale:.{digits}f}"


def run(wanted, runs):
    on_small = measure(10, 0, runs * 3)
    on_large = measure(1000, 100, runs * 3)
    header("Command", "CLI, ms", "Times bare Typer", "Python, ms", "HTTP, ms")
    for line, small in on_small.items():
        large = on_large[line]
        row(
            f"`{line.replace(' -s {id}', '').format(n=1)}`",
            cell(small.cli, large.cli),
            cell(small.times_bare_typer, large.times_bare_typer, scale=1, digits=2),
            cell(small.python, large.python),
            cell(small.http, large.http),
        )
