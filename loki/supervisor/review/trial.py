"""Holds any commit to all that the session's result was held to. No task is added, and no bar moves."""

from dataclasses import dataclass

from loki.contract.errors import conflict
from loki.contract.replies import Verified
from loki.contract.status import Standing
from loki.contract.text import one_line
from loki.core import queries, reviewing
from loki.store.ledger import Ledger
from loki.supervisor.checks.checker import Checker
from loki.supervisor.checks.judging import CheckRun, describe
from loki.supervisor.persistence import outlasts_nodes
from loki.supervisor.review.prover import CANNOT_VERIFY, Prover, as_command
from loki.workspace.base import Workspaces


@dataclass
class Trial:
    ledger: Ledger
    workspaces: Workspaces
    checker: Checker

    @outlasts_nodes
    async def faults(self, commit: str) -> list[str]:
        """Describe each check that counts against `commit` or, if none does, each proof that fails on it."""
        red_checks = [each.detail or "" for each in await self._checks(commit) if not each.passed]
        return red_checks or await self._red_proofs(commit)

    async def verdicts(self, commit: str) -> list[Verified]:
        """Every check and every stored proof, those of a result that has been merged too, and each known gap."""
        state = self.ledger.state
        gaps = reviewing.having(state, Standing.NOT_MET)
        verdicts = await self._checks(commit)
        async with Prover(self.ledger, self.workspaces, self.checker, commit).opened() as prover:
            for item in state.requirements:
                proof = item.judgement.proof if item.judgement else None
                if proof and (item.proof or item in gaps):
                    result = await prover.run(item.id, proof, commit)
                    detail = None if result.passed else describe(result)
                    verdicts.append(Verified(name=item.id, kind="proof", passed=result.passed, detail=detail))
                elif item in gaps:
                    detail = "The reviewer has found it not met, and has given no proof."
                    verdicts.append(Verified(name=item.id, kind="proof", passed=False, detail=detail))
        return verdicts

    async def _red_proofs(self, commit: str) -> list[str]:
        faults = []
        async with Prover(self.ledger, self.workspaces, self.checker, commit).opened() as prover:
            for item_id, proof in queries.unmerged_proofs(self.ledger.state).items():
                result = await prover.run(item_id, proof, commit)
                if result.code == CANNOT_VERIFY:
                    cause = f"The proof of {item_id} lacks something on this machine: {one_line(result.output, 300)}"
                    raise conflict(cause, "Provide what is missing, and try again.")
                if not result.passed:
                    faults.append(f"{describe(result)}\nIts script is:\n{proof}")
        return faults

    async def _checks(self, commit: str) -> list[Verified]:
        state = self.ledger.state
        own = queries.checks_of_landed_tasks(state)
        if not own and not state.checks.with_setup:
            return []
        shared = [check.command for check in state.checks.shared if check.command not in queries.waived(state)]
        run = await self._run(commit, shared, own)
        faults = self.checker.faults(run)
        red_own = [fault.command for fault in faults if fault.command in own]
        overruled = set(red_own).difference(await self._passing(red_own))
        details = {fault.command: describe(fault) for fault in faults}
        ran = [each.command for each in run.results if each.command in details or each.command in (*shared, *own)]
        return [
            Verified(name=command, kind="check", passed=command not in details, detail=details.get(command))
            for command in dict.fromkeys(ran)
            if command not in overruled
        ]

    @outlasts_nodes
    async def binding_checks(self) -> list[str]:
        """The landed tasks' own checks and the stored proofs, less those that a later task has overruled."""
        state = self.ledger.state
        proofs = map(as_command, queries.unmerged_proofs(state).values())
        return await self._passing(list(dict.fromkeys([*queries.checks_of_landed_tasks(state), *proofs])))

    async def _passing(self, own: list[str]) -> list[str]:
        """Those that pass on the session's own result."""
        if not own:
            return []
        state = self.ledger.state
        run = await self._run(state.testing.commit or state.tip, [], own)
        return [result.command for result in run.results if result.passed and result.command in own]

    async def _run(self, commit: str, shared: list[str], own: list[str]) -> CheckRun:
        checker = self.checker
        run = await checker.begin(commit, own)
        async with self.workspaces.throw_away(commit) as workspace:
            if setup := await checker.prepare(workspace, commit):
                run.results.append(setup)
            if not checker.faults(run):
                run.results += await checker.run_all(workspace, commit, [*shared, *own])
        return run
