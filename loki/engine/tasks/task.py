"""One task, from its agent's first turn until it lands, fails or has to wait."""

import re

from loki.contract.status import Role, TaskStatus
from loki.contract.text import one_line, plain, some
from loki.engine.agents import briefing
from loki.engine.agents.briefing import block, bullets, template
from loki.engine.agents.crew import Agents, Answer
from loki.engine.agents.turn import Job
from loki.engine.checks.checker import Checker, Trial
from loki.engine.run import Run
from loki.engine.tasks import attempts, weakening
from loki.engine.tasks.attempts import Setback
from loki.engine.tasks.landing import Landing
from loki.engine.tasks.train import Conflict, Red, Train
from loki.repository.branch import Work
from loki.store.state import TaskRecord
from loki.waiting import offload
from loki.workspace import artifacts, markers, submodules
from loki.workspace.worktree import Worktree

_OUTPUT_CHARS = 4000
_COMPILED = "It adds compiled files: "
_LAST_LINE = re.compile(r"[\s*_`]*(NO CHANGE NEEDED|QUESTION)[*_]*:[*_]*\s*(\S.*?)[\s*]*")


class TaskRun:
    def __init__(self, run: Run, agents: Agents, checker: Checker, train: Train, task: TaskRecord) -> None:
        self._run, self._agents, self._checker, self._train = run, agents, checker, train
        self._ledger, self._branch = run.ledger, run.branch
        self._task, self._progress = task, task.progress
        self._ref = run.branch.work_ref(task.id)
        self._holders = run.board.take_held(task)
        self._work: Work | None = None
        self._ignored: list[str] = []
        self._answer = Answer("", None, "")

    async def go(self, worktree: Worktree) -> None:
        task, self._worktree = self._task, worktree
        await offload(self._restore)
        self._landing = Landing(self._run, self._checker, task, worktree)
        try:
            while task.status is TaskStatus.RUNNING:
                attempts.begin(self._run, task)
                finished = self._work and self._work.tree == self._progress.finished_tree
                if self._work and finished and not self._ledger.undelivered(task.id):
                    setback = await self._land(self._work)
                else:
                    setback = await self._turn()
                if setback:
                    setback.detail += self._run.explain(setback.detail) or self._answer.refusal
                    attempts.go_back(self._run, task, setback)
        finally:
            if worktree.record.lease:
                await offload(worktree.snapshot)
                self._progress.feedback = briefing.interrupted(self._progress.feedback)
            saved = self._branch.saved.get(self._ref)
            task.work_ref = self._ref if saved else None

    def _restore(self) -> None:
        """Pick up its own earlier work, and the held work of the tasks before it."""
        branch, tip, progress = self._branch, self._run.state.tip, self._progress
        if work := branch.saved.get(self._ref):
            tree, conflicts = branch.rebase(work, tip)
            finished = work.tree == progress.finished_tree
            self._work = work if finished or conflicts else branch.wrap(tree, tip)
            if not finished and not progress.feedback:
                progress.feedback = briefing.interrupted(None)
        else:
            progress.inherited, progress.inherited_tree = [], None
        for holder in (each for each in self._holders if each.id not in progress.inherited):
            held = branch.saved[branch.work_ref(holder.id)]
            self._work, conflicts = branch.combine(held, self._work, tip)
            branch.keep(self._ref, self._work)
            progress.inherited, progress.inherited_tree = [*progress.inherited, holder.id], self._work.tree
            if conflicts:
                progress.conflicted += map(plain, conflicts)
                progress.feedback = template("conflict", paths=some(progress.conflicted, 50), own=held.commit)

    async def _turn(self) -> Setback | None:
        """Have the agent work, save what it left, and see whether that is fit to be checked."""
        task, worktree, ledger = self._task, self._worktree, self._ledger
        base = self._work.base if self._work else self._run.state.tip
        await self._checker.prepare(worktree, self._work.commit if self._work else base, task)
        self._progress.finished_tree = None
        await offload(worktree.begin_turn, self._ref, base, self._work)
        offered = ledger.undelivered(task.id)
        provider = task.provider or self._run.state.session.provider
        job = Job(Role.WORKER, task.id, worktree, provider, self._progress, lambda: briefing.worker(ledger, task), task)
        self._answer = answer = await self._agents.ask(job, self._progress.feedback)
        self._progress.feedback = None
        text = ledger.secrets.excerpt(answer.text, _OUTPUT_CHARS).strip()
        task.output, task.activity = text or task.output, "saving its work"
        work, changes = await offload(worktree.snapshot)
        self._work, self._ignored = work, worktree.ignored

        if unheard := ledger.undelivered(task.id):
            if any(note in unheard for note in offered):
                why = f"The agent ended before it had read the user's note. {answer.trouble or ''}".strip()
                return Setback("agent-failed", why, briefing.interrupted(None))
            return None  # one more turn, which costs no attempt
        ending = _LAST_LINE.fullmatch(text.rpartition("\n")[2])
        kind, words = ending.groups() if ending else (None, "")
        if kind == "QUESTION":
            self._ask_user(words)
            return None
        if setback := await offload(self._objection, work, changes):
            return setback
        if not changes or (work.tree == self._progress.inherited_tree and not kind):
            return await self._not_needed(words) if kind else self._no_change()
        if answer.trouble:
            task.history[-1].detail = answer.trouble
            ledger.warn(
                f"{task.id}: its agent did not end well, so only the checks vouch for its work. {answer.trouble}"
            )
        self._work = work = await self._with_locks(work, list(changes))
        self._progress.finished_tree, self._progress.conflicted = work.tree, []
        return None

    def _objection(self, work: Work, changes: dict[str, bool]) -> Setback | None:
        git, progress = self._worktree.git, self._progress
        if marked := markers.with_markers(git, work.base, list(changes), progress.conflicted):
            paths = some(marked, 50)
            return Setback("conflict", f"Conflict markers are left in {paths}.", template("markers", paths=paths))
        if edited := submodules.edited(git, self._worktree.path):
            detail = f"It edits the submodule {some(edited)}, where no change can land."
            return Setback("sent-back", detail, template("submodule", paths=some(edited)))
        compiled = some([path for path, new in changes.items() if new and artifacts.is_compiled(git.cwd / path)], 20)
        if compiled and not any((each.detail or "").startswith(_COMPILED) for each in self._task.history):
            return Setback("sent-back", f"{_COMPILED}{compiled}.", template("compiled", paths=compiled), free=True)
        found = weakening.findings(git, work, changes, self._checker.commands(self._landing.own_checks))
        if progress.inherited_tree:
            found += weakening.of_held_tests(git, progress.inherited_tree, work)
        found = list(dict.fromkeys(found))
        self._task.flags = [self._ledger.secrets.conceal(each) for each in found]
        if found and not progress.challenged:
            progress.challenged = True
            feedback = template(
                "weakened", findings=block("findings", bullets([f"It {each}" for each in self._task.flags]))
            )
            return Setback("sent-back", f"It {'; '.join(self._task.flags)}.", feedback, free=True)
        return None

    async def _with_locks(self, work: Work, changed: list[str]) -> Work:
        """A lock file belongs to the change that edits its manifest."""
        if not any(map(artifacts.locks_for, changed)):
            return work
        await self._checker.set_up(self._worktree, work.commit, self._task)
        for command in artifacts.relock_commands(self._worktree.path, changed):
            await self._checker.execute(self._worktree, command, self._task)  # if it fails, so will the checks
        return await offload(lambda: self._branch.keep(self._ref, self._worktree.with_locks(work, changed)))

    async def _land(self, work: Work) -> Setback | None:
        self._landing.work = work
        end = await self._train.ride(self._landing)
        if isinstance(end, Conflict):
            self._work, self._progress.conflicted = end.merged, [*map(plain, end.paths)]
            paths = some(end.paths, 50)
            return Setback(
                "conflict", f"Merge conflict in {paths}.", template("conflict", paths=paths, own=work.commit), free=True
            )
        if isinstance(end, Red):
            self._work = end.candidate
            if not self._progress.lands_with_next:
                return self._red(end.trial)
            self._hold()
        if self._task.status is TaskStatus.COMPLETED and self._task.flags:
            self._ledger.warn(f"{self._task.id} has landed with a change that {'; '.join(self._task.flags)}.")
        return None

    def _red(self, trial: Trial) -> Setback:
        detail = "\n\n".join(map(self._checker.describe, self._checker.faults(trial)))
        ignored = template("ignored_files", paths=some(self._ignored, 20)) if self._ignored else None
        feedback = briefing.join(template("check_failed", output=block("check_output", detail)), ignored)
        return Setback("check-failed", briefing.join(detail, self._answer.trouble), feedback)

    def _no_change(self) -> Setback:
        trouble = self._answer.trouble
        ignored = f" It wrote only files that git ignores: {some(self._ignored)}." if self._ignored else ""
        detail = self._ledger.secrets.conceal(f"{trouble or 'The agent changed nothing.'}{ignored}")
        feedback = template("no_change", trouble=block("last_turn", detail if trouble or ignored else "")).strip()
        return Setback("agent-failed" if trouble else "no-change", detail, feedback)

    async def _not_needed(self, why: str) -> Setback | None:
        task, branch, tip = self._task, self._branch, self._run.state.tip
        current = Work(tip, await offload(branch.repo.git.tree_of, tip), tip)
        trial = await self._landing.verify(current)
        trial = await self._checker.confirm(trial, self._worktree, current, task)
        self._work = None
        await offload(branch.forget, self._ref)
        if self._checker.faults(trial):
            return self._red(trial)
        if self._landing.may_land(trial):
            attempts.end(task, "not-needed")
            task.error = f"No change needed: {why}"
            self._ledger.move(task, "skip")
            self._ledger.conversation.add("notes", one_line(f"{task.title}: {task.error}", 500), task.id)
            self._ledger.emit_task("task:skipped", task, task.error)
            self._run.board.dropped(task)
        return None

    def _ask_user(self, question: str) -> None:
        task = self._task
        self._ledger.move(task, "wait")
        task.question = question
        self._ledger.emit("input:requested", f"{task.id} asks: {question}", noteId=None, taskId=task.id)

    def _hold(self) -> None:
        task = self._task
        attempts.end(task, "held")
        self._ledger.move(task, "wait")
        self._progress.held, task.activity = True, "lands with the next task"
        self._ledger.emit_task(
            "task:held", task, "its checks are red, as test-first work may be; it lands with the next task"
        )
        self._run.board.rebuild()
