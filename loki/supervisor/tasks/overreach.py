"""Changes that are no work, or that are not allowed unless the task asks for them. Every call here blocks.

They are judged by words and not by lines, so that text which is reflowed, merged into one line or moved is not lost.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from loki.contract.plan import CONTEXT
from loki.contract.text import plain, some
from loki.core import queries
from loki.core.commands.tasks import Rejection
from loki.core.progress import LandedWords
from loki.core.state import State
from loki.core.task import TaskRecord
from loki.prompts.text import block, bullets, template
from loki.repository.branch import Work
from loki.repository.git import Git
from loki.results.edits import Change
from loki.supervisor.checks import changes
from loki.workspace import artifacts
from loki.workspace.base import Snapshot

_BOX = re.compile(r"\[[ xX~-]\]")
_STATUS_WORDS = {"false", "true", "pending", "todo", "open", "in_progress", "done", "completed", "closed"}
_LANDED_SIDE = re.compile(r"^<{7,} .*?\n(.*?)^(?:\|{7,}|={7,})", re.M | re.S)
_TAKES_AWAY = re.compile(r"\b(?:remov|delet|drop|replac|rewrit|revert|undo|renam)", re.I)
_MOST_FILES = 50
_MOST_WORDS = 100


@dataclass(frozen=True)
class Dropped:
    path: str
    words: list[str]
    is_all: bool
    """Nothing is left of what had landed, and that was more than a number."""

    @property
    def flag(self) -> str:
        return f"resolves a conflict in {self.path} by dropping what had landed: {some(self.words)}"


def objection(git: Git, state: State, task: TaskRecord, snapshot: Snapshot) -> Rejection | None:
    work = snapshot.work
    change = Change(list(snapshot.changes), changes.reader(git, work.base), changes.reader(git, work.commit))
    asked = _asked(state, task)
    specs = [path for path in change.paths if _is_spec(state, path) and PurePosixPath(path).name not in asked]
    for path in specs:
        if cut := list(_prose(change.before(path)) - _prose(change.after(path))):
            feedback = template("cut_spec", path=path, words=some(cut, 30))
            return Rejection("sent-back", f"It cuts the spec, in {path}: {some(cut)}.", feedback)
    if change.paths and all(path in specs or _only_ticks(change, path, asked) for path in change.paths):
        detail = f"The agent only marked its task as done, in {some(list(change.paths))}."
        return Rejection("no-change", detail, template("no_change", trouble=block("last_turn", detail)))
    dropped = [f"It {each.flag}" for each in dropped_work(change, task) if each.is_all]
    if dropped and not _TAKES_AWAY.search(asked):
        feedback = template("dropped_work", dropped=block("dropped", bullets(dropped)))
        return Rejection("conflict", f"{'. '.join(dropped)}.", feedback)
    return None


def landed_words(git: Git, own: Work, merged: Work, paths: Sequence[str]) -> tuple[LandedWords, ...]:
    """For each file in conflict, the words that landed work has brought to the conflict and `own` lacks."""
    found = []
    for path in paths[:_MOST_FILES]:
        commits = (own.base, own.commit, merged.base, merged.commit)
        original, ours, landed, marked = (changes.reader(git, commit)(path) for commit in commits)
        if artifacts.is_lock(path) or "\0" in landed:  # a lock file is written anew, and binary files have no words
            continue
        in_conflict = _words("".join(_LANDED_SIDE.findall(marked)) or landed)
        own_words = _words(ours)
        added = _words(landed) - (_words(original) | own_words)
        words = [word for word in in_conflict if word in added][:_MOST_WORDS]
        if words:
            found.append(LandedWords(plain(path), tuple((word, own_words[word]) for word in words)))
    return tuple(found)


def dropped_work(change: Change, task: TaskRecord) -> list[Dropped]:
    """The files in which most of those words are gone. A word that has moved to another file is kept."""
    found = []
    for landed in task.progress.landed_words:
        if landed.path not in change.paths:
            continue
        present = _words(change.after(landed.path))
        still_landed = _words(change.before(landed.path))
        wanted = [(word, own_uses) for word, own_uses in landed.words if word in still_landed]
        gone = [word for word, own_uses in wanted if present[word] <= own_uses]
        for other in change.paths:
            if gone and other != landed.path:
                moved = _words(change.after(other)) - _words(change.before(other))
                gone = [word for word in gone if word not in moved]
        if 2 * len(gone) > len(wanted):
            is_all = len(gone) == len(wanted) and not "".join(gone).isdigit()
            found.append(Dropped(landed.path, gone, is_all))
    return found


def _asked(state: State, task: TaskRecord) -> str:
    notes = [note.text for note in queries.notes_for(state, task.id)]
    tasks = (task, *state.tasks.joined_to(task.id))
    words = [f"{each.title}\n{each.description.partition(CONTEXT)[0]}" for each in tasks]
    return "\n".join([*words, *notes])


def _is_spec(state: State, path: str) -> bool:
    """The spec may be several files and folders."""
    named = state.plan.source.paths(state.session.prd_path) if state.plan.source else []
    return any(map(Path(state.session.repository, path).is_relative_to, named))


def _only_ticks(change: Change, path: str, asked: str) -> bool:
    if not path.lower().endswith((".md", ".markdown")) or PurePosixPath(path).name in asked:
        return False
    before = change.before(path)
    after = change.after(path)
    return before != after and _BOX.sub("", before) == _BOX.sub("", after)


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text))


def _prose(text: str) -> Counter[str]:
    """A spec's words, without those that say whether a task is done."""
    return Counter({word: uses for word, uses in _words(_BOX.sub("", text)).items() if word not in _STATUS_WORDS})
