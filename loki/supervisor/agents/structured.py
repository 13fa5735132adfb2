"""Asks an agent for an answer in JSON, and sends back one that is not valid."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from loki.contract.settings import Settings
from loki.contract.validation import explain
from loki.core import queries
from loki.core.roles import RoleSpec
from loki.core.task import NeedsTurn
from loki.prompts.text import join, template
from loki.store.ledger import Ledger
from loki.store.memory import Memory
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.agents.turn import Job
from loki.supervisor.halt import failure
from loki.workspace.base import Workspaces

A = TypeVar("A", bound=BaseModel)

_TRIES = 3
_OPENING = re.compile(r'\{\s*"')
_MOST_OPENINGS = 200


@dataclass
class Consultant:
    ledger: Ledger
    settings: Settings
    workspaces: Workspaces
    agents: AgentRunner

    async def ask(self, role: RoleSpec[A], brief: Callable[[Memory], str], objection: Callable[[A], str | None]) -> A:
        """`objection` says what is wrong with an answer of the right shape, if anything."""
        state = self.ledger.state
        schema = role.answer.model_json_schema()
        shape = template("answer", schema=json.dumps(schema))
        provider = role.provider(self.settings) or state.run.provider
        async with self.workspaces.borrow(state.tip) as workspace:
            await workspace.check_out(state.tip)
            job = Job(role, role.name, workspace, provider, lambda memory: join(brief(memory), shape), schema=schema)
            why = NeedsTurn()
            for _ in range(_TRIES):
                answer = await self._answer(job, why, role.answer)
                problem = answer if isinstance(answer, str) else objection(answer)
                if not problem and not isinstance(answer, str):
                    return answer
                self.ledger.log(role.name, f"-- not a valid answer: {problem}")
                why = NeedsTurn(template("answer_again", problem=problem or ""))
        raise failure(
            f"The {role.role} gave no valid answer in {_TRIES} tries: {problem}",
            f"See `loki logs {role.role}`, then run `loki resume`.",
        )

    async def _answer(self, job: Job, why: NeedsTurn, model: type[A]) -> A | str:
        """The answer, or why there is none. One that was given without a note that came meanwhile does not count."""
        while True:
            notes = len(self.ledger.state.notes)
            answer = await self.agents.ask(job, why)
            state = self.ledger.state
            if len(state.notes) == notes or not queries.undelivered(state, job.name):
                break
            why = NeedsTurn(template("answer_again", problem="the user has added guidance"))
        parsed = parse(self.ledger.secrets.mask(answer.text), model)
        return (answer.trouble or parsed) if isinstance(parsed, str) else parsed


def parse(text: str, model: type[A]) -> A | str:
    """The last JSON object in `text` that fits, wherever it stands. If none does, what is wrong with the largest."""
    problems: list[tuple[int, str]] = []
    for size, value in reversed(list(_objects(text))):
        try:
            return model.model_validate(value)
        except ValidationError as error:
            problems.append((size, explain(error, model)))
    return max(problems)[1] if problems else "the reply holds no JSON object"


def _objects(text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON object in the text, after its length."""
    decoder = json.JSONDecoder()
    position = 0
    for _ in range(_MOST_OPENINGS):
        opening = _OPENING.search(text, position)
        if not opening:
            return
        position = opening.end()
        with suppress(ValueError, RecursionError):
            value, position = decoder.raw_decode(text, opening.start())
            yield position - opening.start(), value
