"""What must hold before a run on a cluster begins. Nothing is sent to a node until all of it does."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from loki.cluster import copies
from loki.cluster.carrier import Carrier
from loki.cluster.examining import Examination, examine_all
from loki.contract.replies import ProviderHealth
from loki.contract.settings import Settings
from loki.contract.status import Provider
from loki.contract.text import count, some
from loki.node import greeting
from loki.repository.repo import Repo
from loki.waiting import offload
from loki.workspace import included
from loki.workspace.base import NowhereToRun
from loki.workspace.instructions import untracked_instructions
from loki.workspace.untracked import sources_of


@dataclass
class Joined:
    carrier: Carrier
    examinations: list[Examination]
    notices: list[str]
    """What the user should know."""
    providers: tuple[Provider, ...] = ()
    """Those that the run uses, once they are chosen."""

    @classmethod
    async def open(cls, address: str, settings: Settings, repo: Repo, temp: Path) -> Joined:
        await offload(copies.require_portable, repo)
        joining = Carrier.join(address, settings.cluster_lease, temp)
        carrier, notices, _ = await asyncio.gather(joining, offload(_unsent, repo, settings), offload(greeting.version))
        joined = cls(carrier, await examine_all(carrier, settings), notices)
        joined._require_a_node()
        return joined

    @property
    def fit(self) -> list[Examination]:
        return [each for each in self.examinations if not each.unfit]

    async def probe(self, provider: Provider) -> ProviderHealth:
        """A provider is ready if it is on any node."""
        asked = self.fit
        answers = await asyncio.gather(*(each.probe(provider) for each in asked))
        self._require_a_node()
        found = {each.member.name: health for each, health in zip(asked, answers, strict=True) if health}
        if ready := [health for health in found.values() if health.ready]:
            logins = list(dict.fromkeys(str(health.login) for health in ready))
            return ready[0].model_copy(update={"login": f"each node's own login ({some(logins, 3)})"})
        name, health = next(iter(found.items()))
        return health.model_copy(update={"problem": f"On node {name}: {health.problem}"})

    async def settle_on(self, providers: list[Provider]) -> None:
        """Leave out the nodes that lack one of these."""
        self.providers = tuple(providers)
        await asyncio.gather(*(each.require(providers) for each in self.fit))
        self._require_a_node()
        members = [each.member for each in self.fit]
        room = f"{count(len(members), 'node')} with {count(sum(each.seats for each in members), 'seat')}"
        self.notices.insert(0, f"The work runs on {room}: {some([each.name for each in members], 8)}.")
        for each in self.examinations:
            if each.unfit:
                self.notices.append(left_out(each.member.name, each.verdict))
                await each.hang_up()

    def _require_a_node(self) -> None:
        if not self.fit:
            raise no_node(self.carrier, {each.member.name: each.verdict for each in self.examinations})


def left_out(name: str, verdict: str) -> str:
    return f"Node {name} is left out. {verdict}"


def no_node(carrier: Carrier, verdicts: dict[str, str]) -> NowhereToRun:
    address = carrier.address
    if not verdicts:
        advice = f"Add one with `ray start --address {address}`, and try again."
        return NowhereToRun(f"The cluster at {address} has no node with a CPU.", advice)
    reasons = " ".join(f"{name}: {verdict}" for name, verdict in list(verdicts.items())[:3])
    advice = f"See `loki health --cluster {address}`, and try again."
    return NowhereToRun(f"No node of the cluster at {address} can be used. {reasons}", advice)


def _unsent(repo: Repo, settings: Settings) -> list[str]:
    """A local worktree gets these unasked. They may hold a login, so a node does not."""
    if not repo.head():
        return []
    sent = sources_of(repo.root, [*settings.copy_files, *included.patterns(repo.root)])
    found = sources_of(repo.root, untracked_instructions(repo.git))
    unsent = [str(path.relative_to(repo.root)) for path in found if not any(map(path.is_relative_to, sent))]
    if not unsent:
        return []
    return [f"Git does not track {some(unsent)}, so the nodes' agents go without. List them in `copy` to send them."]
