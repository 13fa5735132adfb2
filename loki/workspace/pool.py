"""The session's worktrees. They are reused, so a task costs what it changes and installs survive.

A task that stops short of landing *parks* its worktree: that shows the task's work, for the user to look at or edit,
and no other task gets it. Whatever a worktree holds is saved before it is reused or removed.
"""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loki.contract.errors import LokiError, conflict
from loki.files import remove
from loki.once import once
from loki.repository.branch import Branch
from loki.workspace import linked, unattended
from loki.workspace.own_repository import Template
from loki.workspace.record import Record
from loki.workspace.worktree import Worktree

MOST_PARKED = 8
THROW_AWAY = "scratch-"
"""Nothing in a worktree whose name begins with this is anyone's work."""
DEPLOYMENT = "deploy-"
"""How the name begins of a worktree that a result is deployed from. A server and its data may live there."""
INSTALLS = "installs"
"""The folder beside the worktrees where a run keeps installs to copy from."""
_TOO_SHORT_TO_EDIT = 1_000_000_000  # nanoseconds


class Pool:
    def __init__(self, folder: Path, branch: Branch) -> None:
        self.folder = folder
        self._branch = branch
        self._worktrees: dict[str, Worktree] = {}
        self._taken: set[str] = set()
        self._unsaved: set[str] = set()
        """The folders whose files could not be saved. They are neither reused nor removed."""
        self._notices: list[str] = []
        self._saving = threading.RLock()
        self._is_ending = False

    @once
    def template(self) -> Template:
        return Template.read(self._branch.repo)

    def recover(self) -> None:
        """Save what an earlier run or the user has left in any worktree. One that fails does not hold up the rest."""
        self._branch.load_saved()
        for folder in sorted(self.folder.glob("*")):
            with self._or_leave_alone(folder.name):
                self._recover(folder)

    def take_notices(self) -> list[str]:
        """Return what the user should know about files that were found, once."""
        return [self._notices.pop(0) for _ in range(len(self._notices))]

    def reserve(self, wish: str | None = None, ref: str | None = None) -> str:
        """Return the name of a free worktree, for the task with that work ref if there is one.

        The worktree that the task has parked comes first, and then `wish`: some providers can continue a conversation
        only in its own folder.
        """
        parked = self._parked()
        preferred = [name for name, its_ref in parked.items() if its_ref == ref]
        if wish and (wish not in parked or not ref):
            preferred.append(wish)
        others = (name for name in map(str, itertools.count(1)) if name not in parked)
        unavailable = self._taken | self._unsaved
        name = next(name for name in itertools.chain(preferred, others) if name not in unavailable)
        self._taken.add(name)
        return name

    def release(self, name: str) -> None:
        if name in self._worktrees:
            with suppress(OSError):
                unattended.mark_idle(self._worktrees[name])
        self._taken.remove(name)

    def get(self, name: str) -> Worktree:
        """Return the worktree of that name, with all that it held saved. `checkout` fills it."""
        folder = self.folder / name
        if name in self._unsaved:
            raise conflict(f"{folder} holds files that could not be saved.", "Move it away, then run `loki resume`.")
        if name not in self._worktrees:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            Record().save(folder)
            self._worktrees[name] = self._open(folder)
        worktree = self._worktrees[name]
        self._vacate(worktree)
        unattended.mark_busy(worktree)
        return worktree

    def park(self, name: str, ref: str, base: str) -> Path | None:
        """Leave a task's work on show in its reserved worktree, and return where.

        The work is saved already, so a failure loses nothing.
        """
        worktree = self._worktrees[name]
        if worktree.intact and not worktree.record.lease:
            with suppress(LokiError, OSError):
                worktree.park(ref, base)
        if not self._is_ending:
            self._free_the_oldest_parked()
        return worktree.path if worktree.record.lease else None

    def is_parked(self, ref: str) -> bool:
        return ref in self._parked().values()

    def abandon_checkouts(self) -> None:
        """End the checkouts that are under way, since the run is ending."""
        self._is_ending = True
        for worktree in list(self._worktrees.values()):
            worktree.abandon_checkouts()

    def close(self) -> None:
        """Note that the run has finished with every worktree."""
        for worktree in list(self._worktrees.values()):
            with suppress(OSError):
                if unattended.idle_since(worktree) is None:
                    unattended.mark_idle(worktree)

    def discard(self, name: str) -> None:
        """Save what a worktree holds, and remove it."""
        if name in self._unsaved:
            return
        if name in self._worktrees:
            self._vacate(self._worktrees[name])
        self._worktrees.pop(name, None)
        remove(self.folder / name)
        linked.unregister(self._branch.repo.git_dir, self.folder / name)

    def start_afresh(self) -> None:
        """Drop the workers' idle worktrees, with whatever agents have installed in them."""
        for worktree in self.spare():
            with self._or_leave_alone(worktree.name):
                self.discard(worktree.name)

    def worktrees(self) -> list[Worktree]:
        return list(self._worktrees.values())

    def spare(self) -> list[Worktree]:
        """Return the workers' worktrees that hold nobody's work."""
        in_use = {*self._taken, *self._parked(), *self._unsaved}
        return [each for each in self.worktrees() if each.name.isdigit() and each.name not in in_use]

    def discard_all(self) -> None:
        """Remove every worktree whose files can be saved, but no deployment. `take_notices` names the others."""
        remove(self.folder.with_name(INSTALLS))
        self.recover()
        for name in [name for name in self._worktrees if not name.startswith(DEPLOYMENT)]:
            with self._or_leave_alone(name):
                self.discard(name)
        if not self._unsaved and not any(self.folder.glob(f"{DEPLOYMENT}*")):
            remove(self.folder)
            linked.unregister(self._branch.repo.git_dir, self.folder)

    def _parked(self) -> dict[str, str]:
        """Return the ref of each worktree that holds a task's files while no task is using it."""
        parked = {}
        for name, worktree in list(self._worktrees.items()):
            lease = worktree.record.lease
            if lease and name not in self._taken:
                parked[name] = lease[0]
        return parked

    def _free_the_oldest_parked(self) -> None:
        """Keep a run in which many tasks fail from filling the disk with worktrees."""
        with self._saving:
            oldest_first = sorted(self._parked(), key=lambda name: unattended.idle_since(self._worktrees[name]) or 0)
            for name in oldest_first[: -(MOST_PARKED - 1)]:
                if name not in self._taken:
                    with self._or_leave_alone(name):
                        self._vacate(self._worktrees[name])
                        unattended.mark_idle(self._worktrees[name])

    def _recover(self, folder: Path) -> None:
        was_being_made = not any(folder.glob("files/*"))
        if was_being_made or folder.name.startswith(THROW_AWAY):
            self.discard(folder.name)
            return
        worktree = self._open(folder)
        if worktree.record.version == 1:
            linked.take_index(worktree)
            self._save(worktree)
            self._end_lease(worktree)
            linked.unlink(worktree)
            worktree = self._open(folder)
        # The others are saved when they are removed: a deployed server may be running from one.
        if folder.name.isdigit() or unattended.idle_since(worktree) is None:
            self._save(worktree)
            unattended.mark_idle(worktree)
        self._worktrees[folder.name] = worktree

    def _open(self, folder: Path) -> Worktree:
        try:
            record = Record.load(folder)
        except FileNotFoundError, ValueError:  # its files will be saved as no task's work
            record = Record()
            record.save(folder)
        return Worktree(folder, self._branch, self.template, record)

    def _vacate(self, worktree: Worktree) -> None:
        """Save whatever a worktree has gained since Loki put it down, and end its lease."""
        since = unattended.idle_since(worktree)
        was_left = since is not None and time.time_ns() - since > _TOO_SHORT_TO_EDIT
        if was_left or worktree.record.lease:
            with self._saving:
                self._save(worktree)
                self._end_lease(worktree)

    def _save(self, worktree: Worktree) -> None:
        notice = unattended.save(worktree)
        if notice:
            self._notices.append(notice)

    def _end_lease(self, worktree: Worktree) -> None:
        if not worktree.record.lease:
            return
        worktree.path.mkdir(parents=True, exist_ok=True)  # the user may have deleted it
        worktree.end_lease()

    @contextmanager
    def _or_leave_alone(self, name: str) -> Iterator[None]:
        """Turn a failure with one worktree into a notice, and keep that worktree as it is."""
        try:
            yield
        except (LokiError, OSError, RecursionError) as error:
            cause = error.cause if isinstance(error, LokiError) else f"{error}."
            self._unsaved.add(name)
            self._worktrees.pop(name, None)
            self._notices.append(f"{self.folder / name} is left as it is, since its files could not be saved: {cause}")
