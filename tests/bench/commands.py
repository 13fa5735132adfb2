"""Each command through each interface, on a small session and on a large one."""

import json
import statistics
import subprocess
import sys
from urllib.request import Request, urlopen

from loki.contract.requests import LocalOptions
from loki.store.events import EventLog
from tests.bench.race import independent
from tests.bench.rig import Job, header, median_of, repository, row, seconds_of, task_file, timed

BARE_TYPER = "import typer\napp = typer.Typer()\n@app.command()\ndef main(n: int = 1): print(n)\napp()"
SESSION = "/api/sessions/{id}"

# The command, the Python call, and the route with its body.
COMMANDS = {
    "status --json": (lambda client: client.status(), SESSION),
    "inject go": (lambda client: client.inject("go"), f"{SESSION}/input", {"input": "go"}),
    "--complete logs t": (None, None),
    "status": (lambda client: client.overview(), f"{SESSION}/overview"),
    "tasks --json": (lambda client: client.tasks(), f"{SESSION}/tasks"),
    "tasks t5": (lambda client: client.task("t5"), f"{SESSION}/tasks/t5"),
    "logs -n 200": (lambda client: list(client.logs(tail=200)), f"{SESSION}/logs"),
    "events -n 200": (lambda client: list(client.events(tail=200)), "/api/session"),
    "list": (lambda client: client.sessions(), "/api/sessions"),
    "context": (lambda client: client.context(), f"{SESSION}/context"),
    "diff": (lambda client: client.diff(), f"{SESSION}/diff"),
    "report": (lambda client: client.report(), f"{SESSION}/report"),
    "start ../tasks.json --dry-run": (lambda client: client.preview("../tasks.json"), None),
    "health": (lambda client: client.health(), "/health"),
}
ONCE = ("pause", "resume", "stop", "skip prompt-1", "resume --no-review", "merge", "reset", "clean")


def inflate(folder, megabytes):
    """Half of it logs, half events."""
    with open(folder / "logs/all.txt", "a") as log:
        log.write(f"12:00:00 [t5] {'x' * 85}\n" * (megabytes * 5000))
    events = EventLog(folder / "events.jsonl", folder.name)
    for _ in range(megabytes * 1000):
        events.add("agent:output", {"message": "x" * 320, "role": "worker", "provider": "claude", "taskId": "t5"})


def measure(tasks, megabytes, runs):
    """By command: seconds through the CLI, that as a multiple of bare Typer, and seconds through Python and HTTP."""
    with repository() as project:
        project.setenv(LOKI_API_TOKEN="a-token-for-the-benchmark")
        client, results = project.client, {}
        client.start(task_file(project, independent([0] * tasks)), options=LocalOptions(review=False))
        id = client.wait().session.id
        inflate(next((project.home / "loki").glob(f"repos/*/{id}")), megabytes)
        client.prompt(Job("live", 600).title)
        server = project.popen("serve", "--port", "0", "--json", stdout=subprocess.PIPE)
        url = json.loads(server.stdout.readline())["url"]

        def fetch(route, body=None):
            headers = {"Authorization": f"Bearer {project.env['LOKI_API_TOKEN']}", "Content-Type": "application/json"}
            urlopen(Request(url + route.format(id=id), body and json.dumps(body).encode(), headers)).read()

        for command, (call, *route) in COMMANDS.items():
            both = (["loki", *command.split()], [sys.executable, "-c", BARE_TYPER])
            pairs = [[timed(project, argv) for argv in both] for _ in range(runs)]
            results[command] = (
                statistics.median(own for own, _ in pairs),
                statistics.median(own / bare for own, bare in pairs),
                call and median_of(runs, lambda call=call: seconds_of(lambda: call(client))),
                route[0] and median_of(runs, lambda route=route: seconds_of(lambda: fetch(*route))),
            )
        for command in ONCE:
            results[command] = (timed(project, ["loki", *command.split()]), None, None, None)
        server.terminate()
        server.communicate()
    return results


def run(wanted, runs):
    small, large = measure(10, 0, runs * 3), measure(1000, 100, runs * 3)
    header("Command", "CLI, ms", "Times bare Typer", "Python, ms", "HTTP, ms")
    for command in small:
        formats = ((1000, ".0f"), (1, ".2f"), (1000, ".0f"), (1000, ".0f"))
        cells = [
            f"{first * scale:{style}} / {second * scale:{style}}" if first else ""
            for first, second, (scale, style) in zip(small[command], large[command], formats, strict=True)
        ]
        row(f"`{command}`", *cells)
