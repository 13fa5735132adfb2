"""One task, from its agent's first turn until it lands, fails or has to wait."""

from loki.contract.text import plain, some
from loki.core import queries, roles
from loki.core.commands import tasks as commands
from loki.core.commands.review import ProofDisputed
from loki.core.commands.session import Warn
from loki.core.commands.tasks import Rejection
from loki.core.progress import ReadyToLand
from loki.core.task import Author, Running, TaskRecord
from loki.prompts import briefs
from loki.prompts.text import template
from loki.repository.branch import Branch, Work
from loki.store.ledger import Ledger
from loki.supervisor.agents.runner import AgentRunner, Answer
from loki.supervisor.agents.turn import Job
from loki.supervisor.checks.beforehand import try_own_check
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.judging import CheckRun
from loki.supervisor.tasks import closing, objections, overreach, rejections, weakening
from loki.supervisor.tasks.closing import Closing
from loki.supervisor.tasks.hooks import Hooks
from loki.supervisor.tasks.landing import Landing
from loki.supervisor.tasks.refusals import Refusals
from loki.supervisor.tasks.restoring import restore
from loki.supervisor.tasks.train import Conflict, Landed, Red, Train
from loki.waiting import offload
from loki.workspace.base import Snapshot, Workspace

_HAND_OVER_CHARS = 4000


class Pipeline:
    def __init__(
        self,
        ledger: Ledger,
        branch: Branch,
        workspace: Workspace,
        agents: AgentRunner,
        checker: Checker,
        train: Train,
        hooks: Hooks,
        task_id: str,
    ) -> None:
        self._ledger = ledger
        self._branch = branch
        self._workspace = workspace
        self._agents = agents
        self._checker = checker
        self._train = train
        self._hooks = hooks
        self._id = task_id
        self._ref = branch.work_ref(task_id)
        self._landing = Landing(ledger, branch, workspace, checker, task_id)
        self._work: Work | None = None
        self._answer = Answer()
        self._refusals = Refusals()
        self._ignored: list[str] = []

    @property
    def _task(self) -> TaskRecord:
        return self._ledger.state.tasks[self._id]

    async def run(self) -> None:
        edited = self._workspace.edited_by_hand(self._ref)
        restored = await offload(restore, self._ledger.state, self._branch, self._id, edited)
        self._work = restored.work
        place = self._workspace
        self._ledger.apply(commands.WorkRestored(self._id, place.name, restored.inherited, restored.turn, place.node))
        while isinstance(self._task.state, Running):
            self._ledger.apply(commands.AttemptBegan(self._id))
            if work := self._finished_work():
                rejection = await self._land(work)
            else:
                rejection = await self._turn()
            if rejection:
                rejection = self._refusals.weigh(rejection, self._answer.refused_steps)
                hint = self._workspace.explain(rejection.detail) or self._answer.refusal
                self._ledger.apply(commands.WorkRejected(self._id, rejection._replace(detail=rejection.detail + hint)))

    def _finished_work(self) -> Work | None:
        if self._work and self._task.progress.is_finished_with(self._work.tree) and not self._unheard():
            return self._work
        return None

    def _unheard(self) -> set[str]:
        return {note.id for note in queries.undelivered(self._ledger.state, self._id)}

    async def _turn(self) -> Rejection | None:
        """Have the agent work, save what it left, and see whether that is fit to be checked."""
        await self._train.back_to_agent(self._id)
        await self._hand_over_files()
        offered = self._unheard()
        said = await self._ask_agent()
        snapshot = await self._workspace.snapshot(self._task.progress.turn.conflicted)
        self._work = snapshot.work
        self._ignored = snapshot.ignored

        trouble = self._answer.trouble
        if self._unheard() & offered:
            return Rejection(
                "agent-failed", f"The agent ended before it had read the user's note. {trouble or ''}", None
            )
        if trouble and not (self._answer.finished and snapshot.changes):
            return Rejection("agent-failed", trouble, None)
        if self._unheard():
            return None  # one more turn, which costs no attempt
        if said.question:
            self._ledger.apply(commands.QuestionAsked(self._id, said.question))
            return None
        if said.not_done and not said.dispute:
            return rejections.not_done(said.not_done)
        return await self._objection(snapshot) or await self._take_as_finished(snapshot, said)

    async def _take_as_finished(self, snapshot: Snapshot, said: Closing) -> Rejection | None:
        task = self._task
        dispute = said.dispute
        if dispute and task.check and task.check_by is Author.REVIEWER:
            self._ledger.apply(ProofDisputed(task.id, dispute))
            dispute = None
        why_nothing = said.no_change or said.dispute
        if why_nothing and not snapshot.changes and not said.not_done and not task.sync:  # a sync must land
            return await self._not_needed(why_nothing, dispute, said.needs)
        if said.not_done:
            return self._with_dispute(rejections.not_done(said.not_done), task.check, dispute)
        inherited = task.progress.inherited
        adds_nothing = not snapshot.changes or (inherited is not None and snapshot.work.tree == inherited.tree)
        if adds_nothing and not why_nothing:
            return rejections.no_change(self._ignored, needs_other_work=bool(said.needs))
        self._work = await self._with_locks(snapshot)
        self._work, refusal = await self._hooks.run(self._workspace, self._work, self._id)
        found = await self._workspace.inspect(self._work, snapshot.work)
        if rejection := objections.to_files(found, self._ledger.state, self._id) or refusal:
            return rejection
        message, refusal = await self._hooks.messages.run(self._workspace, self._work, self._id, said.subject)
        if refusal:
            return refusal
        if trouble := self._answer.trouble:
            self._ledger.apply(
                Warn(f"{task.id}: its agent did not end well, and its work is checked as it is. {trouble}")
            )
        self._ledger.apply(commands.WorkFinished(self._id, self._work.tree, said.needs, dispute, message))
        return None

    async def _hand_over_files(self) -> None:
        work = await self._landing.for_a_turn(self._work)
        base = work.base if work else self._ledger.state.tip
        await self._checker.prepare(self._workspace, work.commit if work else base, self._id)
        if not work:
            await try_own_check(self._ledger, self._workspace, self._task, base)
        self._ledger.apply(commands.TurnNeeded(self._id))
        sync = self._task.sync
        await self._workspace.bring([*self._task.progress.turn.commits, *([sync.base, sync.commit] if sync else [])])
        await self._workspace.begin_turn(self._ref, base, work)

    async def _ask_agent(self) -> Closing:
        task = self._task
        if task.progress.turn.by_hand and not self._unheard():
            return Closing()
        job = Job(
            role=roles.WORKER,
            name=task.id,
            workspace=self._workspace,
            provider=task.provider or self._ledger.state.run.provider,
            brief=lambda memory: briefs.worker(memory, task.id),
            task_id=task.id,
            conversation=task.progress.conversation,
        )
        self._answer = await self._agents.ask(job, task.progress.turn)
        text = self._ledger.secrets.excerpt(self._answer.text, _HAND_OVER_CHARS).strip()
        said = closing.read(text) if self._answer.finished else Closing()
        self._ledger.apply(commands.AgentAnswered(task.id, text, said.hand_over))
        return said

    async def _objection(self, snapshot: Snapshot) -> Rejection | None:
        if rejection := objections.to_files(snapshot.objections, self._ledger.state, self._id):
            return rejection
        git = self._branch.repo.git
        state = self._ledger.state
        if rejection := await offload(overreach.objection, git, state, self._task, snapshot):
            return rejection
        is_proof = self._task.check_by is Author.REVIEWER  # the files that a proof names are the product
        checks = self._checker.commands([] if is_proof else self._landing.own_checks)
        flags = await offload(weakening.flags, git, snapshot, self._task, state.checks, checks)
        self._ledger.apply(commands.WorkFlagged(self._id, (*flags, *objections.left_standing(snapshot, self._ref))))
        return objections.to_flags(self._task, flags)

    async def _with_locks(self, snapshot: Snapshot) -> Work:
        """A lock file belongs to the change that edits its manifest."""
        workspace = self._workspace
        changed = list(snapshot.changes)
        relock = await workspace.relock_commands(changed)
        if relock is None:
            return snapshot.work
        await self._checker.set_up(workspace, snapshot.work.commit, self._id)
        for command in relock:
            await self._checker.execute(workspace, command, self._id)  # if it fails, so will the checks
        work = await workspace.with_locks(snapshot.work, changed)
        return await offload(self._branch.keep, self._ref, work)

    async def _land(self, work: Work) -> Rejection | None:
        self._landing.work = work
        end = await self._train.ride(self._landing)
        if isinstance(end, Landed):
            await self._workspace.forget(end.work_refs)
        elif isinstance(end, Conflict):
            self._work = end.merged
            paths = some(end.paths, 50)
            feedback = template("conflict", paths=paths, own=work.commit)
            conflicted = tuple(map(plain, end.paths))
            words = await offload(overreach.landed_words, self._branch.repo.git, work, end.merged, end.paths)
            detail = f"Merge conflict in {paths}."
            return Rejection(
                "conflict",
                detail,
                feedback,
                free=True,
                conflicted=conflicted,
                landed_words=words,
                commits=(work.commit,),
            )
        elif isinstance(end, Red):
            self._work = end.candidate
            if not self._task.lands_with_next:
                step = self._task.progress.step
                rejection = self._red(end.run, step.dispute if isinstance(step, ReadyToLand) else None)
                return rejection and self._landing.excuse(rejection, end.candidate)
            self._ledger.apply(commands.WorkHeld(self._id))
        return None

    def _red(self, run: CheckRun, dispute: str | None) -> Rejection | None:
        faults = self._checker.faults(run)
        return self._with_dispute(rejections.red(faults, self._ignored), faults[0].command, dispute)

    def _with_dispute(self, rejection: Rejection, command: str | None, dispute: str | None) -> Rejection | None:
        """None if the task now waits for the user's word on their check."""
        if not dispute or not command:
            return rejection
        outcome = rejections.disputed(rejection, command, dispute, self._task, self._ledger.state)
        if isinstance(outcome, Rejection):
            return outcome
        self._ledger.apply(outcome)
        return None

    async def _not_needed(self, why: str, dispute: str | None, needs: tuple[str, ...]) -> Rejection | None:
        """The agent's word counts only if the checks pass on the tip as it is."""
        tip = self._ledger.state.tip
        current = Work(tip, await offload(self._branch.repo.git.tree_of, tip), tip)
        run = await self._checker.confirm(await self._landing.verify(current), self._workspace, tip, self._id)
        self._work = None
        await offload(self._branch.forget, self._ref)
        if self._checker.faults(run):
            return self._red(run, dispute)
        if self._landing.may_land(run):
            self._ledger.apply(commands.NoChangeNeeded(self._id, why, needs))
        return None
