"""Brings another branch's new commits into the session's branch, which moves only to a tree that has been checked."""

from dataclasses import dataclass

from loki.contract.errors import conflict
from loki.contract.text import plain, some
from loki.core.commands.delivery import SyncChecked, Synced, SyncNeedsAgent, SyncRetried
from loki.core.commands.session import Activity, Mention, TipMoved
from loki.core.incoming import Sync
from loki.core.progress import NeedsTurn
from loki.core.state import Move, Target
from loki.core.task import Landed
from loki.prompts.text import block, join, template
from loki.repository import bases
from loki.repository.branch import Branch, Work
from loki.repository.joining import Join, Joined
from loki.store.ledger import Ledger
from loki.supervisor.review.trial import Trial
from loki.supervisor.saver import Saver
from loki.supervisor.tasks.scheduler import Scheduler
from loki.waiting import offload, undisturbed


@dataclass(frozen=True)
class Incoming:
    """What a sync is to bring in."""

    name: str
    commit: str
    since: str | None = None
    """For commits that are added to the session's own work: the last one that both have. None moves the base."""
    refusal: tuple[str, str] | None = None
    """A cause and a next step, where a conflict or a red check is not for an agent to mend."""


@dataclass
class Syncer:
    ledger: Ledger
    saver: Saver
    branch: Branch
    trial: Trial
    scheduler: Scheduler

    async def target(self) -> Incoming | None:
        """The branch that the session builds on or else the one that is checked out. A chosen commit has none."""
        repo = self.branch.repo
        if self.ledger.state.target == Target(None, is_chosen=True):
            return None
        for ref in (self.ledger.state.target.ref, (await offload(bases.checked_out, repo)).ref):
            commit = await offload(repo.git.resolve, ref) if ref else None
            if ref and commit:
                return Incoming(bases.short(ref), commit)
        return None

    async def is_merged_into(self, incoming: Incoming) -> bool:
        state = self.ledger.state
        return await offload(self.branch.is_merged, state.tip, state.base, incoming.commit)

    async def sync(self, incoming: Incoming) -> None:
        """Returns once the branch has the commits. If an agent has had a hand in that, the result is untested."""
        ledger = self.ledger
        await offload(self.trial.checker.bars.load)  # `loki sync` comes before the baseline, which would
        ledger.apply(SyncRetried(incoming.commit))
        for task in ledger.state.tasks:
            if task.sync and not task.is_settled:
                await self._see_through(task.id, incoming)
                return
        if incoming.commit == ledger.state.base and not incoming.since:  # it has nothing new
            return
        while not await self._try(incoming):
            ledger.apply(TipMoved(await offload(self.branch.follow, ledger.state.tip)))

    async def _try(self, incoming: Incoming) -> bool:
        """False if someone has moved the session's branch meanwhile."""
        state = self.ledger.state
        joined = await offload(Join(self.branch, incoming.since or state.base, incoming.commit).of, state.tip)
        faults = []
        if joined.commit and joined.tree != await offload(self.branch.repo.git.tree_of, state.tip):
            self.ledger.apply(Activity(None, f"checking the result together with {incoming.name}", is_step=True))
            faults = await self.trial.faults(joined.commit)
        if joined.commit and not faults:
            return await undisturbed(self._move(Work(joined.commit, joined.tree, state.tip), incoming))
        if incoming.refusal:
            cause, next_step = incoming.refusal
            trouble = faults[0] if faults else f"there are conflicts in {some(joined.conflicts)}."
            raise conflict(f"{cause} {trouble}", next_step)
        await self._see_through(await self._add_task(joined, faults, incoming), incoming)
        return True

    async def _move(self, checked: Work, incoming: Incoming) -> bool:
        """The move is saved first, since the branch alone does not show where its base is."""
        ledger = self.ledger
        base = ledger.state.base if incoming.since else incoming.commit
        if checked.commit == checked.base and base in (ledger.state.base, checked.commit):
            return True
        ledger.apply(SyncChecked(Move(base, checked.commit)))
        await self.saver.save_now()
        has_moved = await offload(self.branch.advance, checked, [], ledger.files.worktrees)
        ledger.apply(Synced(has_moved, await offload(self.branch.landed, base)))
        if has_moved:
            ledger.apply(Mention(f"Brought in {incoming.name} ({incoming.commit[:7]}); the checks pass."))
        return has_moved

    async def _add_task(self, joined: Joined, faults: list[str], incoming: Incoming) -> str:
        branch = self.branch
        state = self.ledger.state
        since = incoming.since or state.base
        sides = {"theirs": incoming.commit, "ours": state.tip}
        if joined.conflicts:
            feedback = template("sync_conflict", paths=some(joined.conflicts, 50), **sides)
        else:
            feedback = template("check_failed", output=block("check_output", join(*faults)))
        sync = Sync(incoming.commit, since, not incoming.since, tuple(await self.trial.binding_checks()))
        task_id = self.ledger.state.tasks.unused_id("sync")
        await offload(lambda: branch.keep(branch.work_ref(task_id), branch.wrap(joined.tree, state.tip)))
        description = template("sync", name=incoming.name, base=since, **sides)
        turn = NeedsTurn(feedback, conflicted=tuple(map(plain, joined.conflicts)))
        self.ledger.apply(SyncNeedsAgent(task_id, f"Bring in {incoming.name}", description, sync, turn))
        await self.saver.save_now()
        return task_id

    async def _see_through(self, task_id: str, incoming: Incoming) -> None:
        await self.scheduler.develop(only=task_id)
        if not isinstance(self.ledger.state.tasks[task_id].state, Landed):
            cause = f"Task {task_id} was skipped, so {self.branch.name} is without the new commits of {incoming.name}."
            raise conflict(cause, "Merge them into it yourself, or run `loki sync` to try again.")
