"""Public task lists, in the file's order and as the planner orders them. Only their shapes are kept, in `lists.json`.

A model made each graph and its estimates once, from Loki's prompt alone. A model-free agent replays them.
"""

import json
import statistics
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.bench import race
from tests.bench.rig import Job, commit_all, header, repository, require_merged, row, timed

SHAPES = json.loads(Path(__file__).with_name("lists.json").read_text())["lists"]
SECONDS_FOR_A_MEAN_TASK = 1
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


def measured(contender, jobs, agent=None):
    with repository(agent=agent) as project:
        seconds = contender(project)
        require_merged(project, jobs)
    return seconds


def measure(shape):
    """Seconds for Loki, for Loki in the file's order, and for the faster peer in the file's order."""
    jobs = jobs_of(shape, "file")
    in_file_order = measured(lambda project: race.loki(project, jobs), jobs)
    peers = []
    for peer in (race.ralphy, race.ralph_tui):
        with suppress(AssertionError):  # a run that ends without all of its work merged has no time
            peers.append(measured(partial(peer, jobs=jobs), jobs))
    now = measured(lambda project: ordered(project, shape), jobs, AGENT) if shape["call"] else in_file_order
    return now, in_file_order, min(peers)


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
    return race.no_overhead(jobs_of(shape, "file")) / race.no_overhead([call, *groups.values()])


def run(wanted, runs):
    """Each list runs once, since its time is nearly all sleep."""
    seconds = ("Loki", "File order", "Faster peer")
    header("List", "Tasks", "Call", *seconds, "Times the peer", "Times file order", "With no overhead")
    gains = []
    for shape in SHAPES:
        now, in_file_order, peer = measure(shape)
        gains.append((peer / now, in_file_order / now, ideal_gain(shape)))
        times = [f"{seconds:.1f} s" for seconds in (now, in_file_order, peer)]
        ratios = [f"{gain:.2f}" for gain in gains[-1]]
        row(shape["repository"], len(shape["minutes"]), shape["call"] or "none", *times, *ratios)
    row("median", *[""] * 5, *(f"{statistics.median(column):.2f}" for column in zip(*gains, strict=True)))
