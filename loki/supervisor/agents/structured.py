"""Asks an agent for an answer in JSON, and sends back one that is not valid."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from loki.contract.settings import Settings
from loki.contract.validation import explain
from loki.core import names, queries
from loki.core.life import Cause, Ending
from loki.core.progress import NeedsTurn
from loki.core.roles import RoleSpec
from loki.prompts.text import join, template
from loki.store.ledger import Ledger
from loki.store.memory import Memory
from loki.supervisor.agents.runner import AgentRunner
from loki.supervisor.agents.turn import Job
from loki.supervisor.halt import Halt
from loki.supervisor.persistence import outlasts_nodes
from loki.workspace.base import Workspace, Workspaces

_TRIES = 3
_OPENING = re.compile(r'\{\s*"')
_MOST_OPENINGS = 200


class NoValidAnswer(Halt):
    pass


@dataclass
class Consultant:
    ledger: Ledger
    settings: Settings
    workspaces: Workspaces
    agents: AgentRunner
    prepare: Callable[[Workspace, str], Awaitable[object]]
    """Checks out a commit, and installs its dependencies."""

    @outlasts_nodes
    async def ask[A: BaseModel](
        self, role: RoleSpec[A], brief: Callable[[Memory], str], objection: Callable[[A], str | None]
    ) -> A:
        async with self.engage(role, brief) as agent:
            return await agent.answer(objection)

    @asynccontextmanager
    async def engage[A: BaseModel](
        self, role: RoleSpec[A], brief: Callable[[Memory], str], number: int = 0
    ) -> AsyncIterator[Engaged[A]]:
        """An agent in a throw-away checkout of the tip. `number` tells apart those of one role that work at once."""
        state = self.ledger.state
        schema = role.answer.model_json_schema()
        shape = template("answer", schema=json.dumps(schema))
        async with self.workspaces.throw_away(state.tip) as workspace:
            if role.needs_setup:
                await self.prepare(workspace, state.tip)
            else:
                await workspace.check_out(state.tip)
            job = Job(
                role=role,
                name=names.numbered(role.name, number),
                workspace=workspace,
                provider=role.provider(self.settings) or state.run.provider,
                brief=lambda memory: join(brief(memory), shape),
                schema=schema,
            )
            yield Engaged(self.ledger, self.agents, job, role.answer)


@dataclass
class Engaged[A: BaseModel]:
    ledger: Ledger
    agents: AgentRunner
    job: Job
    model: type[A]

    async def answer(self, objection: Callable[[A], str | None], feedback: str | None = None) -> A:
        """`objection` says what is wrong with an answer of the right shape, if anything."""
        why = NeedsTurn(feedback)
        for _ in range(_TRIES):
            answer = await self._one_answer(why)
            problem = answer if isinstance(answer, str) else objection(answer)
            if not problem and not isinstance(answer, str):
                return answer
            self.ledger.log(self.job.name, f"-- not a valid answer: {problem}")
            why = NeedsTurn(template("answer_again", problem=problem or ""))
        role = self.job.role.role
        reason = f"The {role} gave no valid answer in {_TRIES} tries: {problem}"
        raise NoValidAnswer(Ending(Cause.FAILED, reason, f"See `loki logs {role}`, then run `loki resume`."))

    async def _one_answer(self, why: NeedsTurn) -> A | str:
        """The answer, or why there is none. One that was given without a note that came meanwhile does not count."""
        while True:
            notes = len(self.ledger.state.notes)
            answer = await self.agents.ask(self.job, why)
            state = self.ledger.state
            if len(state.notes) == notes or not queries.undelivered(state, self.job.name):
                break
            why = NeedsTurn(template("answer_again", problem="the user has added guidance"))
        parsed = parse(self.ledger.secrets.mask(answer.text), self.model)
        return (answer.trouble or parsed) if isinstance(parsed, str) else parsed


def parse[A: BaseModel](text: str, model: type[A]) -> A | str:
    """The last JSON object in `text` that fits, wherever it stands. If none does, what is wrong with the largest."""
    problems: list[tuple[int, str]] = []
    objects, is_cut_off = _objects(text)
    for size, value in reversed(objects):
        try:
            return model.model_validate(value)
        except ValidationError as error:
            problems.append((size, explain(error, model)))
    if is_cut_off:
        return "the reply was cut off before its JSON ended, as happens at a model's output limit. Give a shorter one"
    return max(problems)[1] if problems else "the reply holds no JSON object"


def _objects(text: str) -> tuple[list[tuple[int, Any]], bool]:
    """Each JSON object in the text after its length, and whether the text ends in the middle of another."""
    objects: list[tuple[int, Any]] = []
    decoder = json.JSONDecoder()
    position = 0
    for _ in range(_MOST_OPENINGS):
        opening = _OPENING.search(text, position)
        if not opening:
            break
        position = opening.end()
        try:
            value, position = decoder.raw_decode(text, opening.start())
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or text.find("}", error.pos) < 0:
                return objects, True  # what lies in it is a part of the answer, and no answer
        except ValueError, RecursionError:
            pass
        else:
            objects.append((position - opening.start(), value))
    return objects, False
