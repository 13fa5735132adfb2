"""Public task lists, in the file's order and as the planner orders them. Only their shapes are kept, in `lists.json`.

A model made each graph and its estimates once, from Loki's prompt alone. A model-free agent replays them.
"""

import json
import math
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from loki.core.ranking import Ranking
from loki.core.task import TaskRecord
from tests.bench import race
from tests.bench.rig import Job, commit_all, header, repository, require_merged, row, timed

SHAPES = json.loads(Path(__file__).with_name("lists.json").read_text())["lists"]
SECONDS_FOR_A_MEAN_TASK = 2
RUNS_AT_ONCE = 4
PEERS = (race.ralphy, race.ralph_tui)
PLANNER_MINUTES = 3
AGENT = Path(__file__).with_name("claude_for_lists.sh").read_text()


def seconds_per_minute(shape):
    return SECONDS_FOR_A_MEAN_TASK / statistics.mean(shape["minutes"])


def jobs_of(shape, graph):
    """A graph holds, for each task, the places of those that it depends on."""
    scale = seconds_per_minute(shape)
    return [
        Job(f"t{place}", round(minutes * scale, 3), [f"t{needed}" for needed in needs])
        for place, (minutes, needs) in enumerate(zip(shape["minutes"], shape[graph], strict=True))
    ]


def ordered(project, shape):
    """From a bare checklist, or from prose where the real list goes to the planner as a whole."""
    jobs = jobs_of(shape, "ordered")
    entries = []
    for place, job in enumerate(jobs):
        first = shape["joinedTo"][place]
        entry = {"id": str(place + 1), "title": job.title, "estimate": job.seconds}
        entry["dependsOn"] = [str(needed + 1) for needed in shape["ordered"][place]]
        entries.append(entry | {"joinTo": None if first is None else str(first + 1)})
    (project.scratch / "answer").write_text(json.dumps(json.dumps({"tasks": entries})))
    (project.scratch / "seconds").write_text(f"{PLANNER_MINUTES * seconds_per_minute(shape):.3f}")
    checklist = "".join(f"- [ ] {job.title}\n" for job in jobs)
    project.write({"todo.md": checklist if shape["call"] == "order" else "Build all of it."})
    commit_all(project)
    seconds = timed(project, ["loki", "start", "todo.md", "--no-review", "--merge"])
    assert not project.client.status().warnings
    return seconds


def measured(shape, contender):
    """Seconds until all work is merged. A peer's run that ends without that has no time."""
    jobs = jobs_of(shape, "file")
    try:
        with repository(agent=AGENT if contender is ordered else None) as project:
            seconds = contender(project, shape if contender is ordered else jobs)
            require_merged(project, jobs)
    except AssertionError:
        if contender not in PEERS:
            raise
        return math.inf
    return seconds


def start_runs(pool, shape):
    """Of Loki, of Loki in the file's order, and of each peer in the file's order."""
    in_file_order, *peers = [pool.submit(measured, shape, contender) for contender in (race.loki, *PEERS)]
    return [pool.submit(measured, shape, ordered) if shape["call"] else in_file_order, in_file_order, *peers]


def longest_chain_first(jobs):
    """In the order in which Loki's scheduler prefers them."""
    made = datetime.now(UTC)
    tasks = [TaskRecord(job.id, job.id, made, depends_on=tuple(job.needs), estimate=job.seconds) for job in jobs]
    rank = Ranking(tasks).rank
    return sorted(jobs, key=lambda job: rank[job.id])


def ceiling(shape):
    """Times the file's order that no schedule can pass, even with no dependencies and no call."""
    jobs = jobs_of(shape, "file")
    seconds = [job.seconds for job in jobs]
    return race.no_overhead(jobs) / max(sum(seconds) / race.WORKERS, *seconds)


def ideal_gain(shape):
    """Times the file's order, if only the agents and the planner's call took time."""
    if not shape["call"]:
        return 1
    jobs = jobs_of(shape, "ordered")
    holders = [job if first is None else jobs[first] for job, first in zip(jobs, shape["joinedTo"], strict=True)]
    call = Job("call", PLANNER_MINUTES * seconds_per_minute(shape))
    groups = {holder.id: Job(holder.id, 0) for holder in holders}
    for place, job in enumerate(jobs):
        group = groups[holders[place].id]
        group.seconds += job.seconds
        group.needs += [holders[needed].id for needed in shape["ordered"][place] if holders[needed].id != group.id]
        if shape["call"] == "plan" or shape["file"][place]:
            group.needs.append(call.id)
    schedule = longest_chain_first([call, *groups.values()])
    return race.no_overhead(jobs_of(shape, "file")) / race.no_overhead(schedule)


def run(wanted, runs):
    """Each list runs once, and several runs go at once, since their time is nearly all sleep."""
    race.peer_path()
    with repository():  # the first one makes what all share
        pass
    times = ("Loki", "File order", "Faster peer")
    header("List", "Tasks", "Call", *times, "Times the peer", "Times file order", "With no overhead", "Ceiling")
    gains = []
    with ProcessPoolExecutor(RUNS_AT_ONCE, multiprocessing.get_context("fork")) as pool:
        for shape, its_runs in [(shape, start_runs(pool, shape)) for shape in SHAPES]:
            now, in_file_order, *peers = [each.result() for each in its_runs]
            peer = min(peers)
            assert peer < math.inf, f"no peer has merged all of {shape['repository']}"
            gains.append((peer / now, in_file_order / now, ideal_gain(shape), ceiling(shape)))
            seconds = [f"{each:.1f} s" for each in (now, in_file_order, peer)]
            ratios = [f"{gain:.2f}" for gain in gains[-1]]
            row(shape["repository"], len(shape["minutes"]), shape["call"] or "none", *seconds, *ratios)
    row("median", *[""] * 5, *(f"{statistics.median(column):.2f}" for column in zip(*gains, strict=True)))
