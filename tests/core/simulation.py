"""Plays a session against the core alone: a user, agents and a supervisor that all act at random, with no I/O."""

import random
from datetime import UTC, datetime, timedelta

from loki.contract import requests
from loki.contract.plan import Reading, Requirement, TaskFile, TaskSpec
from loki.contract.status import Provider, Role, Standing
from loki.core import mending, ordering, picking, queries
from loki.core.answers import Order, OrderedTask
from loki.core.commands import agents, checks, plan, review, session, tasks
from loki.core.life import Cause, Ending
from loki.core.requirement import Judgement
from loki.core.state import Delivery, RunRecord, SessionRecord, Source, State
from loki.core.task import Held, Landed, Mending, Running

BEGINNING = datetime(2027, 1, 1, tzinfo=UTC)
RUN = RunRecord(Provider.CUSTOM, jobs=3, max_attempts=2)


def new_state():
    record = SessionRecord("s", None, "/repo", "/repo/.git", "loki/s", BEGINNING, BEGINNING)
    return State(session=record, run=RUN, base="base", tip="base")


class World:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.now = BEGINNING
        self.commits = 0

    def tick(self):
        self.now += timedelta(seconds=1)
        return self.now

    def task_file(self):
        dice = self.dice
        ids = dice.sample("abcdefgh", dice.randint(1, 6))
        specs = [
            TaskSpec(
                id=id,
                title=f"Do {id} {dice.choice(['', '', 'anew'])}",
                depends_on=[earlier for earlier in ids[:place] if dice.random() < 0.4],
                lands_with_next=dice.random() < 0.3,
                check=dice.choice([None, f"test {id}"]),
            )
            for place, id in enumerate(ids)
        ]
        return TaskFile(tasks=specs, requirements=[Requirement(id="R1", text="It works.", tasks=ids[:1])])

    def spec(self, is_edit):
        reading = Reading(mode="import", summary="", text="A spec.", plan=self.task_file())
        if self.dice.random() < 0.5:
            for task in reading.plan.tasks:
                reading.implied[task.id] = [id for id in task.depends_on if self.dice.random() < 0.7]
        return plan.SpecTaken(reading, Source("digest"), is_edit, keep_setup=False, keep_checks=False)

    def order(self, state):
        ids = [task.id for task in state.tasks]
        answers = []
        for task in ordering.waiting(state):
            earlier = ids[: ids.index(task.id)]
            needs = [id for id in earlier if self.dice.random() < 0.2]
            answers.append(OrderedTask(id=task.id, depends_on=needs, join_to=self.dice.choice([None, *earlier])))
        return Order(tasks=answers)

    def opening(self):
        return [session.RunBegan(RUN, Delivery()), self.spec(is_edit=False), session.RunReady()]

    def next_commands(self, state):
        """Mostly what a supervisor could really report now; now and then anything about any task."""
        if state.status.ended and self.dice.random() < 0.5:
            return self.resume(state)
        actor = self.dice.choices([self.user, self.worker, self.supervisor, self.stray], [2, 10, 4, 1])[0]
        return actor(state)

    def resume(self, state):
        landed = [task for task in state.tasks.having(Landed) if self.dice.random() < 0.9]
        commits = {task.id: task.state.commit for task in landed}
        refs = {task.id: f"ref-{task.id}" for task in state.tasks.having(Held) if self.dice.random() < 0.9}
        tip = state.tip if len(landed) == len(state.tasks.having(Landed)) else self.commit()
        order = self.dice.choice([[], [self.spec(is_edit=True)], [plan.RequestTaken("More.", planned=False)]])
        begin = [session.BranchRead(tip, commits, refs), session.FailuresRetried(), session.RunBegan(RUN, Delivery())]
        return [*begin, *order, session.RunReady()]

    def user(self, state):
        dice = self.dice
        id = self.any_task(state)
        choices = [
            requests.InjectInputRequest(session_id="s", input="Mind this.", task_id=dice.choice([None, id])),
            requests.SkipRequest(task_id=id),
            requests.LocalRetryRequest(task_id=dice.choice([None, id]), check=dice.choice([None, "true"])),
            requests.EditTaskRequest(task_id=id, depends_on=[self.any_task(state)], priority=dice.randint(0, 2)),
            requests.AcceptRequest(id=dice.choice(["R1", id])),
            requests.PauseRequest(drain=dice.random() < 0.5),
            requests.UnpauseRequest(),
            requests.UnpauseRequest(),
            requests.ResetRequest(),
        ]
        return [dice.choice(choices)]

    def worker(self, state):
        running = state.tasks.having(Running)
        if not running or self.dice.random() < 0.3:
            task = picking.next_task(state)
            return [tasks.TaskStarted(task.id)] if task else self.supervisor(state)
        id = self.dice.choice(running).id
        agent = agents.Agent(id, Role.WORKER, Provider.CUSTOM, id)
        heard = [agents.NoteDelivered(agent, note.id) for note in queries.undelivered(state, id)]
        return [tasks.AttemptBegan(id), *heard[: self.dice.randint(0, 5)], *self.results(id)]

    def results(self, id):
        dice = self.dice
        needs = dice.choice([(), (), (), ("A migration.",)])
        choices = [
            [tasks.WorkFinished(id, "tree", needs), tasks.TaskLanded(id, self.commit())],
            [tasks.WorkRejected(id, tasks.Rejection("check-failed", "Red.", "Fix it."))],
            [tasks.WorkRejected(id, tasks.Rejection("conflict", "Clash.", "Resolve it.", free=True))],
            [tasks.WorkHeld(id)],
            [tasks.QuestionAsked(id, "Which?")],
            [tasks.NoChangeNeeded(id, "It is there.")],
            [tasks.TaskBroke(id, "Git has refused.")],
        ]
        return dice.choices(choices, [8, 4, 1, 2, 1, 1, 1])[0]

    def supervisor(self, state):
        dice = self.dice
        if state.plan.order.implied:
            return [plan.ListOrdered(self.order(state)) if dice.random() < 0.9 else plan.OrderingFailed("No answer.")]
        if mending.concerned(state):
            troubled = tuple(task.id for task in state.tasks.having(Mending))
            return [plan.PlanMended(troubled, state.plan.needs, dice.choice([None, self.task_file()]))]
        if dice.random() < 0.15:
            return [dice.choice([session.RunDied(None), session.RunEnded(Ending(Cause.USER, "Stopped."))])]
        if ending := not state.tasks.having(Running) and queries.leftovers(state):
            return [session.RunEnded(ending)]
        steps = [plan.NotesTakenUp("Apply it."), review.ReviewBegan()]
        if not state.tasks.having(Running) and not state.tasks.next_ready():
            steps.append(tasks.HeldWorkReleased())
        for item in state.requirements:
            standing = dice.choices([Standing.PROVED, Standing.NOT_MET, Standing.UNVERIFIED], [8, 1, 1])[0]
            steps.append(review.Judged(item.id, Judgement(standing, "Seen.", state.tip, proof="run it")))
        return [*steps, checks.ResultTested(reviewed=True), session.RunEnded(Ending(Cause.DONE))]

    def stray(self, state):
        id = self.any_task(state)
        return self.dice.choice([[tasks.TaskStarted(id)], self.results(id), [session.RunEnded(Ending(Cause.DONE))]])

    def any_task(self, state):
        return self.dice.choice([task.id for task in state.tasks])

    def commit(self):
        self.commits += 1
        return f"commit-{self.commits}"
