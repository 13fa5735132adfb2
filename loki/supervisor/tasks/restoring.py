"""Picks up a task's own earlier work, and the held work of the tasks before it. Every call here blocks."""

from dataclasses import replace
from typing import NamedTuple

from loki.contract.text import plain, some
from loki.core.progress import Inherited, NeedsTurn
from loki.core.state import State
from loki.core.task import Held, Landed
from loki.prompts.text import join, template
from loki.repository.branch import Branch, Work


class Restored(NamedTuple):
    work: Work | None
    inherited: Inherited | None
    turn: NeedsTurn | None
    """What the agent must be told, if that has changed."""


def restore(state: State, branch: Branch, task_id: str, edited_by_hand: list[str]) -> Restored:
    restored = _own_work(state, branch, task_id)
    if edited_by_hand and restored.work:
        branch.keep_hand_edits(task_id, restored.work)
        turn = restored.turn or state.tasks[task_id].progress.turn
        feedback = join(turn.feedback, template("hand_edits", paths=some(edited_by_hand, 50)))
        restored = restored._replace(turn=replace(turn, feedback=feedback))
    known = restored.inherited.task_ids if restored.inherited else ()
    for holder in state.tasks.having(Held):
        if holder.carrier == task_id and holder.id not in known:
            restored = _with_held_work(restored, state, branch, task_id, holder.id)
    return restored


def _own_work(state: State, branch: Branch, task_id: str) -> Restored:
    progress = state.tasks[task_id].progress
    work = branch.saved.get(branch.work_ref(task_id))
    if not work and state.tasks[task_id].undoes:
        return _revert(state, branch, task_id)
    if not work:
        return Restored(None, None, None)
    if progress.is_finished_with(work.tree):
        return Restored(work, progress.inherited, None)
    tree, conflicts = branch.rebase(work, state.tip)
    if not conflicts:
        work = branch.wrap(tree, state.tip)
    turn = None if progress.turn.feedback else replace(progress.turn, interrupted=True)
    return Restored(work, progress.inherited, turn)


def _revert(state: State, branch: Branch, task_id: str) -> Restored:
    """An undo begins with its work done by git. It needs an agent only if that conflicts, or later fails a check."""
    landed = state.tasks[state.tasks[task_id].undoes[0]].state
    assert isinstance(landed, Landed)
    opposite = branch.wrap(branch.repo.git.tree_of(f"{landed.commit}^"), landed.commit)
    tree, conflicts = branch.transplant(opposite.commit, landed.commit, state.tip)
    work = branch.keep(branch.work_ref(task_id), branch.wrap(tree, state.tip))
    if not conflicts:
        return Restored(work, None, NeedsTurn(by_hand=True))
    feedback = template("conflict", paths=some(conflicts, 50), own=opposite.commit)
    return Restored(
        work, None, NeedsTurn(feedback, conflicted=tuple(map(plain, conflicts)), commits=(opposite.commit,))
    )


def _with_held_work(restored: Restored, state: State, branch: Branch, task_id: str, holder_id: str) -> Restored:
    held = branch.saved[branch.work_ref(holder_id)]
    work, conflicts = branch.combine(held, restored.work, state.tip)
    branch.keep(branch.work_ref(task_id), work)
    earlier = restored.inherited.task_ids if restored.inherited else ()
    turn = restored.turn
    if conflicts:
        before = turn or state.tasks[task_id].progress.turn
        paths = [*before.conflicted, *map(plain, conflicts)]
        feedback = template("conflict", paths=some(paths, 50), own=held.commit)
        turn = NeedsTurn(feedback, conflicted=tuple(paths), commits=(held.commit,))
    return Restored(work, Inherited((*earlier, holder_id), work.tree), turn)
