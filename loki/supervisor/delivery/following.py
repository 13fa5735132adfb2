"""`--follow`: turns review comments and red CI into tasks, and answers each comment once its fix is pushed."""

from asyncio import to_thread
from dataclasses import dataclass, field

from loki.contract.text import clip, count, duration, one_line, some
from loki.core import queries
from loki.core.commands.pulls import FeedbackTaken
from loki.core.commands.session import Activity, Delivered, Warn
from loki.core.incoming import Feedback
from loki.core.life import Cause, Ending
from loki.core.state import State
from loki.core.task import Landed, TaskRecord
from loki.forge import ci
from loki.forge.api import Refused
from loki.forge.ci import Job, Outcome
from loki.forge.comments import Comment, Comments
from loki.forge.pulls import Pull, Pulls
from loki.prompts.text import block, join, template
from loki.repository.message import inert
from loki.store.ledger import Ledger
from loki.supervisor.halt import Halt
from loki.supervisor.pace import Pace
from loki.workspace.shell import Excerpt

_TASKS_PER_ROUND = 20
_ROUNDS = 10
_CI_FIXES = 3
_LOGS = 5
_LOOKS_AT_GREEN = 2  # a further job may appear only once another has ended
_LOOKS_WITHOUT_CI = 4
_LONGEST_CI = 6 * 3600
_COMMENT_CHARS = 8000
_REPLY_CHARS = 1000


@dataclass
class Follower:
    ledger: Ledger
    pace: Pace
    interval: float
    _rounds: int = field(default=0, init=False)
    _ci_fixes: int = field(default=0, init=False)

    async def follow(self, pulls: Pulls, number: int) -> bool:
        """True once the pull request is green or merged. False if there is work to do, or to bring in, first."""
        ledger = self.ledger
        clock = self.pace.clock
        comments = Comments(pulls, number)
        began = clock.now()
        pushed = ledger.state.tip
        looks = 0
        quiet_looks = 0
        while ledger.state.is_proved:
            pull = await to_thread(pulls.get, number)
            if not pull.is_open:
                return self._closed(pull)
            looks += 1
            if looks > 1 and (pull.commit != pushed or pull.has_conflicts):  # at first GitHub may lag behind the push
                self._begin_round()
                return False
            jobs = await to_thread(ci.jobs, pulls, pushed)
            pending = [job.name for job in jobs if job.outcome is Outcome.PENDING]
            if await self._take_comments(comments) or (not pending and await self._take_failures(pulls, jobs)):
                return False
            quiet_looks = 0 if pending else quiet_looks + 1
            if quiet_looks >= (_LOOKS_AT_GREEN if jobs else _LOOKS_WITHOUT_CI):
                verdict = "CI is green" if jobs else "No CI has reported on it"
                ledger.apply(Delivered(f"{verdict}, and no comment is left to answer."))
                return True
            if clock.now() - began > _LONGEST_CI:
                raise _needs_user(f"After {duration(_LONGEST_CI)}, CI has still not finished {some(pending)}.")
            ledger.apply(Activity(None, f"waiting for {some(pending) or 'CI and comments'}"))
            await clock.sleep(self.interval)
            await self.pace.unpaused()
        return False

    def _closed(self, pull: Pull) -> bool:
        if not pull.is_merged:
            raise _needs_user(f"{pull.url} has been closed without a merge. `loki pr` opens another.")
        self.ledger.apply(Delivered("The pull request has been merged."))
        return True

    def _begin_round(self) -> None:
        self._rounds += 1
        if self._rounds > _ROUNDS:
            raise _needs_user(f"After {_ROUNDS} rounds of changes the pull request is still not settled.")

    async def _take_comments(self, comments: Comments) -> bool:
        """Answer what is done, and add a task for each thread with something new. True if there is one."""
        found = await to_thread(comments.read)
        marks = await to_thread(lambda: {comment: comments.mark_of(comment) for comment in found})
        await self._answer(comments, found, set(marks.values()))
        said = [comment for comment in found if not marks[comment] and not comment.is_resolved]
        said = [comment for comment in said if not comment.text.startswith("/")]  # a command for some bot
        trusted = await to_thread(lambda: [comment for comment in said if comments.may_give_work(comment)])
        for author in sorted({comment.author for comment in set(said).difference(trusted)}):
            self.ledger.apply(Warn(f"What {author} says is left to you: GitHub does not show them with write access."))

        threads: dict[object, list[Comment]] = {}
        for comment in trusted:
            threads.setdefault(comment.thread or comment.key, []).append(comment)
        taken = _taken(self.ledger.state)
        new = [thread for thread in threads.values() if any(comment.key not in taken for comment in thread)]
        if new:
            self._begin_round()
        for thread in new[:_TASKS_PER_ROUND]:
            self.ledger.apply(_task_for(thread))
        return bool(new)

    async def _answer(self, comments: Comments, found: list[Comment], marks: set[str | None]) -> None:
        """A reply's mark shows that it was sent, whatever a crash has kept from the state."""
        state = self.ledger.state
        present = {comment.key for comment in found}
        for task in state.tasks:
            mark = f"{state.session.id}/{task.id}"
            if not (task.feedback and task.is_settled and present.intersection(task.feedback.ids)) or mark in marks:
                continue
            try:
                await to_thread(comments.reply, task.feedback.thread, _reply(task, task.feedback), mark)
            except Refused as error:
                self.ledger.apply(Warn(f"{task.feedback.url} could not be answered. {error.cause}"))

    async def _take_failures(self, pulls: Pulls, jobs: list[Job]) -> bool:
        """Add one task for all red jobs, which often have one cause. True if there are any."""
        red = [job for job in jobs if job.outcome is Outcome.RED]
        names = some([job.name for job in red], 3)
        if not red:
            if stuck := [job.name for job in jobs if job.outcome is Outcome.STUCK]:
                raise _needs_user(f"CI was cancelled, or waits for approval: {some(stuck)}.")
            return False
        key = f"ci-{self.ledger.state.tip}"
        if key in _taken(self.ledger.state):
            raise _needs_user(f"CI is red ({names}), and the agent has changed nothing for it: {red[0].url}")
        if self._ci_fixes >= _CI_FIXES:
            raise _needs_user(f"CI is still red ({names}) after {count(_CI_FIXES, 'attempt')} at it: {red[0].url}")
        self._ci_fixes += 1
        logs = []
        for job in red[:_LOGS]:
            excerpt = await to_thread(self._excerpt, pulls, job)
            logs.append(block("ci_log", f"{one_line(job.name)}\n\n{excerpt}"))
        description = template("red_ci", logs=join(*logs))
        self.ledger.apply(FeedbackTaken("ci", "Fix what fails in CI", description, Feedback((key,), red[0].url)))
        return True

    def _excerpt(self, pulls: Pulls, job: Job) -> str:
        excerpt = Excerpt()
        for line in ci.log(pulls, job).splitlines():
            excerpt.add(line)
        return excerpt.text(self.ledger.secrets)


def _taken(state: State) -> set[str]:
    taken: set[str] = set()
    for task in state.tasks:
        taken.update(task.feedback.ids if task.feedback else ())
    return taken


def _task_for(thread: list[Comment]) -> FeedbackTaken:
    """Nobody's words go into the title, which becomes the subject of a commit."""
    first = thread[0]
    said = [block("comment", f"{each.author} wrote:\n{clip(each.text, _COMMENT_CHARS)}") for each in thread[-10:]]
    code = block("code", clip(f"{first.place}\n{first.code}", _COMMENT_CHARS))
    title = f"Address the review of {one_line(first.place, 60)}" if first.place else "Address a review comment"
    feedback = Feedback(tuple(each.key for each in thread), thread[-1].url, first.thread)
    return FeedbackTaken("review", title, template("review_comment", comments=join(code, *said)), feedback)


def _reply(task: TaskRecord, feedback: Feedback) -> str:
    if isinstance(task.state, Landed):
        text = join(f"Done in {task.state.commit[:12]}.", *task.hand_overs[-1:])
    else:
        text = queries.why_not_landed(task) or ""
    text = inert(clip(text, _REPLY_CHARS)).replace("<!--", "&lt;!--")
    return join(None if feedback.thread else f"On {feedback.url}:", text, "_Written by Loki._")


def _needs_user(reason: str) -> Halt:
    return Halt(Ending(Cause.QUESTION, reason))
