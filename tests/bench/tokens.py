"""What workers' input costs: the real Claude Code against the stand-in, weighed by a model of the prompt cache."""

import json
import subprocess
from uuid import uuid4

from tests.bench import released
from tests.bench.prompt_cache import PromptCache
from tests.bench.rig import commit_all, header, repository, row, timed
from tests.kit.standin import StandIn, answer, read, say, shell, steps

TASKS = [f"t{number}" for number in range(8)]
SPEC = "".join(f"Rule {number:03}: a member may borrow up to {number} books.\n" for number in range(640))[:30_000]
SOURCES = {
    f"lib/part{n}.py": "".join(f"LIMIT_{n}_{line:03} = {line:05}  # books\n" for line in range(560)) for n in range(3)
}
WRITE = shell("mktemp done-XXXXXX")
WORK = [WRITE, shell("true"), say("Done.")]
LONG_WORK = [*[shell("seq 10000 10330")] * 15, *WORK]
"""Fifteen more steps, each with 2 KB of output."""
HABITS = {
    "writes at once": ([], [WRITE, say("Done.")]),
    "needs 48 KB, writes and tests": (list(SOURCES), WORK),
    "the same, with 15 more steps": (list(SOURCES), LONG_WORK),
}
"""The files that a worker needs, and what it does then."""


def worker(needed, work, heeds):
    """Under either version it reads each file that it needs, unless it `heeds` that it was given the whole text."""

    def script(request):
        given = json.dumps([request.body["system"], request.body["messages"][0]])
        unseen = [path for path in needed if not (heeds and json.dumps(SOURCES[path].strip())[1:-1] in given)]
        return steps(*map(read, unseen), *work)(request)

    return script


def session(needed, work, named=(), heeds=True, **env):
    """The workers' weighted input, where the planner has `named` these as common files."""
    cache = PromptCache(worker(needed, work, heeds))
    plan = answer({"tasks": [{"id": id, "title": f"Do {id}"} for id in TASKS], "commonFiles": list(named)})

    def script(request):
        return plan if "StructuredOutput" in request.tools else cache(request)

    with repository() as project, StandIn(script) as model:
        (project.bin / "claude").unlink()
        project.use(model, "claude")
        project.write({"prd.md": SPEC, **SOURCES})
        commit_all(project)
        timed(project, ["loki", "start", "prd.md", "--no-review", "--provider", "claude", "--jobs", "4"], **env)
        assert len({request.conversation for request in model.requests}) == len(TASKS) + 1
    return cache.weighted


class Experiment:
    """Claude Code alone, with the spec in its system prompt, in a fresh folder for each task."""

    def __init__(self, project, model, work):
        self.project = project
        self.work = work
        self.env = model.environment("claude", project.home) | {"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1"}
        self.replies = []
        self.cache = PromptCache(lambda _: self.replies.pop(0), seconds_to_reply=0)
        model.script = self.cache

    def turn(self, replies, *options):
        """Returns the id of its conversation."""
        folder = self.project.folder / uuid4().hex
        self.project.git("worktree", "add", "-q", "--detach", str(folder))
        self.replies = list(replies)
        argv = ["claude", "-p", f"Here is what you are to do: {folder.name}", "--output-format", "json", *options]
        argv += ["--append-system-prompt", SPEC, "--allowedTools", "Bash", "--tools", "Read,Grep,Glob,Bash,Edit,Write"]
        done = subprocess.run(argv, cwd=folder, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        assert not self.replies
        return json.loads(done.stdout)["session_id"]

    def fresh(self, _):
        for _task in TASKS:
            self.turn([*map(read, SOURCES), *self.work])

    def forks(self, read_again):
        """The planner's own cost is left out, since a session pays that anyway."""
        planner = self.turn([*map(read, SOURCES), answer({})], "--json-schema", '{"type": "object"}')
        self.cache.weighted = 0
        for _task in TASKS:
            self.turn([*map(read, read_again), *self.work], "--resume", planner, "--fork-session")

    def chains(self, read_again):
        for _chain in range(4):
            first = self.turn([*map(read, SOURCES), *self.work])
            self.turn([*map(read, read_again), *self.work], "--resume", first)


def experiment(way, work, read_again):
    with repository() as project, StandIn() as model:
        project.write(SOURCES)
        commit_all(project)
        trial = Experiment(project, model, work)
        way(trial, read_again)
    return trial.cache.weighted


def run(wanted, runs):
    if wanted("tokens"):
        header("Each worker", released.COMMIT, "Loki, no files named", "The 48 KB named", "Named, and read anyway")
        for name, habit in HABITS.items():
            before = session(*habit, named=SOURCES, **released.environment())
            costs = [session(*habit), session(*habit, named=SOURCES)]
            if habit[0]:
                costs.append(session(*habit, named=SOURCES, heeds=False))
            row(name, f"{before:,.0f}", *(f"{cost:,.0f} ({cost / before:.2f})" for cost in costs))
    if wanted("reuse"):
        header(
            "Conversation", "Requests a task", "Reads nothing again", "Reads one file again", "Reads all three again"
        )
        ways = {"a fork of the planner's": Experiment.forks, "goes on with a second task": Experiment.chains}
        for work in (WORK, LONG_WORK):
            fresh = experiment(Experiment.fresh, work, [])
            for name, way in ways.items():
                costs = [experiment(way, work, list(SOURCES)[:files]) for files in (0, 1, 3)]
                row(name, len(SOURCES) + len(work), *(f"{cost / fresh:.2f}" for cost in costs))
