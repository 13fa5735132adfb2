"""Pushes the session's work, and opens or updates its pull request."""

import shlex
from asyncio import to_thread
from dataclasses import dataclass, replace

from loki.contract.base import now
from loki.contract.errors import conflict
from loki.contract.settings import Settings
from loki.contract.status import SessionStatus
from loki.contract.text import command_line, one_line
from loki.core import issues, report
from loki.core.commands.delivery import GoalMet
from loki.core.commands.pulls import Proposed
from loki.core.commands.session import Delivered, Mention
from loki.core.life import Ended, Ending
from loki.core.state import Proposal, State
from loki.core.task import Landed, Origin, SkipReason
from loki.forge import route as routes
from loki.forge import wording
from loki.forge.pulls import Pull, Pulls
from loki.forge.route import Route
from loki.repository import git
from loki.repository.branch import Branch
from loki.repository.message import inert, inert_body
from loki.sandbox.spawning import SpawnSpec
from loki.store.ledger import Ledger
from loki.supervisor.delivery.syncing import Incoming, Syncer
from loki.supervisor.phases import scanning
from loki.supervisor.saver import Saver
from loki.views.document import paragraphs
from loki.views.markdown import markdown, report_markdown
from loki.waiting import offload
from loki.workspace.shell import Shell

_AGAIN = "Put that right and run `loki pr`."
_PUSHES = 3


@dataclass
class Publisher:
    """Calls over the network run `to_thread` and not `offload`, so that a stop does not wait for them."""

    ledger: Ledger
    saver: Saver
    settings: Settings
    branch: Branch
    syncer: Syncer
    shell: Shell

    async def publish(self, unfinished: Ending | None = None) -> tuple[Pulls, int] | None:
        """With `unfinished`, which says why, it is a draft of what has landed. Returns the pull request's number.

        None if there is nothing to propose, or if a sync has changed the result, which must then be tested first.
        """
        route = await to_thread(routes.find, self.branch.repo, self.ledger.state.target)
        pulls = Pulls(route)
        pull = await self._open_pull(route, pulls)
        if pull:
            route = replace(route, base_branch=pull.base_branch)  # someone may have changed it
        for _ in range(_PUSHES):
            remote_head = await self._take_in_others(route) if self.ledger.state.proposal else None
            if not await self._take_in_base(route):
                return None
            if not unfinished and not self.ledger.state.is_proved:
                return None
            await scanning.before_push(self.ledger, self.branch.repo)
            if await self._push(route, remote_head):
                return pulls, await self._describe(pulls, pull, unfinished)
        raise conflict(f"Others keep pushing to {self._proposal.branch}.", "Run `loki pr` when they have finished.")

    @property
    def _proposal(self) -> Proposal:
        assert self.ledger.state.proposal
        return self.ledger.state.proposal

    async def _open_pull(self, route: Route, pulls: Pulls) -> Pull | None:
        """After one that has been merged or closed, the work starts anew on the remote."""
        known = self.ledger.state.proposal
        if not known:
            may_hold_rejected_work = any(task.was_skipped(SkipReason.REJECTED) for task in self.ledger.state.tasks)
            if may_hold_rejected_work or not await to_thread(route.push.head_of, self.branch.name):
                return None
            known = Proposal(self.branch.name)  # the session's own branch is on the remote already
        pull = await to_thread(pulls.open_for, known.branch)
        self.ledger.apply(Proposed(None if known.number and not pull else known))
        return pull

    def _unused_name(self, route: Route) -> str:
        session_id = self.ledger.state.session.id
        wanted = wording.branch_name(self.branch.repo.git, self.settings.pr.branch, self._title(), session_id)
        name = wanted
        number = 1
        while route.push.head_of(name):
            number += 1
            name = f"{wanted}-{number}"
        return name

    async def _take_in_others(self, route: Route) -> str | None:
        """Bring in what other people have pushed to the pull request, and return where its branch is."""
        proposal = self._proposal
        git = self.branch.repo.git
        tip = self.ledger.state.tip
        head = await to_thread(route.push.fetch, proposal.branch)
        if not head or head == proposal.commit or await offload(git.contains, tip, head):
            return head
        shared = await offload(git, "merge-base", tip, head, ok=(0, 1))
        since = proposal.commit or shared
        name = f"{route.push.name}/{proposal.branch}"
        has_last_push = await offload(git.contains, tip, since)
        if has_last_push:
            await self.syncer.sync(Incoming(name, head, since))
        elif not since or not await offload(self.branch.is_merged, head, since, tip):
            cause = f"Someone has pushed to {name}, and {self.branch.name} has been rewritten since its last push."
            raise conflict(cause, f"Cherry-pick their commits onto {self.branch.name}, then run `loki pr`.")
        self.ledger.apply(Proposed(replace(proposal, commit=head)))
        return head

    async def _take_in_base(self, route: Route) -> bool:
        """False if the base has all of the work already."""
        state = self.ledger.state
        commit = await to_thread(route.base.fetch, route.base_branch)
        if not commit:
            raise conflict(f"There is no branch {route.base_name} to open a pull request for.", "Push it first.")
        incoming = Incoming(route.base_name, commit)
        if state.tip == state.base or await self.syncer.is_merged_into(incoming):
            await self._tell(f"No pull request: {route.base_name} has all that has landed.")
            return False
        if await offload(self._lacks_local_commits, commit):
            cause = f"The work builds on commits of yours that {route.base_name} lacks, and without them"
            without = command_line("loki", "sync", "--base", route.base_name)
            next_step = f"Push those and run `loki pr`, or have an agent do without them: `{without}`."
            incoming = replace(incoming, refusal=(cause, next_step))
        await self.syncer.sync(incoming)
        return True

    def _lacks_local_commits(self, commit: str) -> bool:
        state = self.ledger.state
        git = self.branch.repo.git
        local = state.target.ref or "HEAD"
        is_local = not local.startswith("refs/remotes/") and git.contains(local, state.base)
        return is_local and not git.contains(commit, state.base)

    async def _push(self, route: Route, remote_head: str | None) -> bool:
        """False if someone has pushed meanwhile. The lease lets a replay through, and overwrites nothing unseen."""
        if not self.ledger.state.proposal:
            self.ledger.apply(Proposed(Proposal(await to_thread(self._unused_name, route))))
            await self.saver.save_now()
        proposal = self._proposal
        tip = self.ledger.state.tip
        ref = f"refs/heads/{proposal.branch}"
        if remote_head != tip:
            lease = f"--force-with-lease={ref}:{remote_head or ''}"
            options = ("-q", "--no-follow-tags", lease)
            command = shlex.join(["git", "push", *options, "--", route.push.name, f"{tip}:{ref}"])
            # The user's hooks run here: a pre-push hook may be what uploads large files.
            spec = SpawnSpec(self.branch.repo.root, {**git.environment(), "GIT_TERMINAL_PROMPT": "0"})
            pushed = await self.shell.run(command, spec)
            if not pushed.passed:
                if await to_thread(route.push.head_of, proposal.branch) != remote_head:
                    return False
                raise conflict(f"{proposal.branch} could not be pushed: {one_line(pushed.output, 500)}", _AGAIN)
        self.ledger.apply(Proposed(replace(proposal, commit=tip)))
        await self.saver.save_now()
        return True

    async def _describe(self, pulls: Pulls, pull: Pull | None, unfinished: Ending | None) -> int:
        """A draft that the user has asked for stays one. One that Loki has held back is ready once the work is."""
        proposal = self._proposal
        state = self.ledger.state
        summary, account = await offload(self._texts, unfinished)
        is_wanted_as_draft = state.delivery.draft or (not pull and self.settings.pr.draft)
        stays_draft = is_wanted_as_draft or bool(pull and pull.is_draft and not proposal.is_held_back)
        is_draft = stays_draft or bool(unfinished)
        if pull:
            body = wording.updated(pull.body, summary, account)
            if body != pull.body:
                await to_thread(pulls.set_body, pull, body)
            if pull.is_draft != is_draft:
                await to_thread(pulls.set_draft, pull, is_draft)
        else:
            template = await offload(wording.template, self.branch.repo.git, state.base)
            body = wording.body(template, summary, account)
            pull = await to_thread(pulls.create, proposal.branch, await offload(self._title), body, is_draft)
        proposal = replace(proposal, number=pull.number, url=pull.url)
        self.ledger.apply(Proposed(replace(proposal, is_draft=is_draft, is_held_back=is_draft and not stays_draft)))
        await self._tell(f"Draft pull request: {pull.url}" if is_draft else f"Pull request: {pull.url}")
        return pull.number

    async def _tell(self, message: str) -> None:
        """`loki pr --follow` reads the state when it sees the event."""
        self.ledger.apply(Delivered(message))
        if self.ledger.state.delivery.goal_met != message:
            self.ledger.apply(GoalMet(message))
            await self.saver.save_now()
            self.ledger.apply(Mention(message))

    def _subjects(self) -> list[str]:
        state = self.ledger.state
        own = f"{state.base}..{state.tip}"
        return self.branch.repo.git("log", "--reverse", "--no-merges", "--format=%s", own, "--").splitlines()

    def _title(self) -> str:
        ledger = self.ledger
        spec_binds = any(task.origin is Origin.SPEC and task.binds for task in ledger.state.tasks.having(Landed))
        spec = ledger.files.spec.read_text(errors="replace") if spec_binds and ledger.files.spec.exists() else ""
        return inert(wording.title(spec, self._subjects()))

    def _texts(self, unfinished: Ending | None) -> tuple[str, str]:
        """The list of commits, and the report as it will read once this run has ended."""
        state = self.ledger.state
        if unfinished:
            state = replace(state, life=Ended(now(), unfinished))
        account = report.build(state, now(), is_merged=False)
        if not unfinished:
            account.status.session.status = SessionStatus.COMPLETED
        summary = "".join(f"- {markdown(paragraphs(subject))}" for subject in self._subjects() if subject.strip())
        return inert(summary) + _about_issues(state), inert_body(report_markdown(account))


def _about_issues(state: State) -> str:
    """The only lines of the body that GitHub acts on."""
    numbers = state.plan.source.open_issues if state.plan.source else ()
    proved = issues.proved(state)
    lines = [f"Closes #{number}" if number in proved else f"Not proved, so left open: #{number}" for number in numbers]
    return "\n" + "\n".join(lines)
