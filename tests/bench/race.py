"""Loki against its peers: from the start of the command until all work is merged into `main`."""

import heapq
import json
import os
import random
import statistics

import yaml

from tests.bench.rig import Job, commit_all, header, repository, require_merged, row, task_file, timed
from tests.kit import clis

WORKERS = 4
PEERS = {
    "ralphy": clis.Pin("ralphy-cli", "4.7.2", needs_node=True),
    "ralph-tui": clis.Pin("ralph-tui", "0.11.0", needs_node=True),
    "bun": clis.Pin("bun", "1.5.0", postinstall="install.js"),
}


def peer_path():
    """Installs them on first use."""
    clis.PINS.update(PEERS)
    return os.pathsep.join(str(clis.bin_folder(name)) for name in PEERS)


def independent(durations):
    return [Job(f"t{n}", seconds) for n, seconds in enumerate(durations)]


def chains():
    rows = [(4, 1, 1), (1, 4, 1), (1, 1, 4)]
    return [
        Job(f"c{chain}s{step}", rows[chain][step], [f"c{chain}s{step - 1}"] * bool(step))
        for step in range(3)
        for chain in range(3)
    ]


def skewed(seed):
    dice = random.Random(seed)
    return independent(round(dice.lognormvariate(0, 1), 2) for _ in range(24))


def no_overhead(jobs):
    """A free worker takes the first job that is ready."""
    clock, running, done, waiting = 0.0, [], set(), list(jobs)
    while waiting or running:
        for job in [job for job in waiting if done.issuperset(job.needs)][: WORKERS - len(running)]:
            waiting.remove(job)
            heapq.heappush(running, (clock + job.seconds, job.id))
        clock, id = heapq.heappop(running)
        done.add(id)
    return clock


def loki(project, jobs, estimates=False):
    return timed(project, ["loki", "start", task_file(project, jobs, estimates), "--no-review", "--merge"])


def ralphy(project, jobs):
    """It has groups instead of dependencies, and its agent must commit."""
    depth = {}
    for job in jobs:
        depth[job.id] = 1 + max((depth[id] for id in job.needs), default=0)
    tasks = [{"title": job.title, "completed": False, "parallel_group": depth[job.id]} for job in jobs]
    project.write({"tasks.yaml": yaml.safe_dump({"tasks": tasks})})
    return _peer(project, f"ralphy --yaml tasks.yaml --parallel --max-parallel {WORKERS}", AGENT_COMMITS="1")


def ralph_tui(project, jobs):
    story = {"description": "", "acceptanceCriteria": [], "priority": 1, "passes": False}
    stories = [{"id": job.id, "title": job.title, "dependsOn": job.needs, **story} for job in jobs]
    config = 'configVersion="2.1"\nagent="claude"\ntracker="json"\nautoCommit=true\n'
    project.write({"prd.json": json.dumps({"name": "bench", "userStories": stories}), ".ralph-tui/config.toml": config})
    flags = f"--headless --no-setup --parallel {WORKERS} --iterations 0 --delay 0 --direct-merge"
    return _peer(project, f"ralph-tui run --prd prd.json {flags}")


def _peer(project, command, **env):
    commit_all(project)
    return timed(project, command.split(), PATH=f"{project.env['PATH']}{os.pathsep}{peer_path()}", **env)


def race(name, jobs, runs, files=1, estimates=False):
    contenders = {"Loki": loki, "ralphy": ralphy, "ralph-tui": ralph_tui}
    if estimates:
        contenders["estimates"] = lambda project, jobs: loki(project, jobs, estimates=True)
    times = {contender: [] for contender in contenders}
    for _ in range(runs):  # in turn, so that a busy moment hits all alike
        for contender, run in contenders.items():
            with repository(files) as project:
                times[contender].append(run(project, jobs))
                require_merged(project, jobs)
    median = {contender: statistics.median(seconds) for contender, seconds in times.items()}
    peers = [median["ralphy"], median["ralph-tui"]]

    def report(label, seconds, order):
        floor = no_overhead(order)
        against = f"{floor:.2f} s (+{seconds / floor - 1:.1%})" if floor else ""
        row(label, *(f"{each:.2f} s" for each in (seconds, *peers)), f"{min(peers) / seconds:.2f}", against)

    report(name, median["Loki"], jobs)
    if estimates:
        report(f"{name}, with `estimate`", median["estimates"], sorted(jobs, key=lambda job: -job.seconds))


def run(wanted, runs):
    header("Workload", "Loki", "ralphy", "ralph-tui", "Times faster", "No overhead")
    if wanted("mixed"):
        race("mixed", independent([4, 1, 1, 1] * 3), runs)
    if wanted("chains"):
        race("chains", chains(), runs)
    if wanted("skewed"):
        for seed in random.sample(range(1000), 3):
            race(f"skewed, seed {seed}", skewed(seed), 1, estimates=True)
    if wanted("instant"):
        race("instant", independent([0] * 40), runs * 2 + 1)
    if wanted("large"):
        race("large", independent([0] * 24), runs, files=20_000)
