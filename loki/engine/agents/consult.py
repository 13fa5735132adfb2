"""Asks a read-only agent for a structured answer, and sends back one that is not valid."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from loki.contract.status import Provider, Role
from loki.contract.validation import explain
from loki.engine.agents import briefing
from loki.engine.agents.crew import Agents
from loki.engine.agents.turn import Job
from loki.engine.halt import failure
from loki.engine.records.facts import PLANNER, REVIEWER
from loki.engine.run import Run
from loki.store.state import Seat
from loki.waiting import offload

A = TypeVar("A", bound=BaseModel)

_SEND_BACKS = 2
_OPENING = re.compile(r'\{\s*"')
_MOST_OPENINGS = 200


async def consult(
    run: Run,
    agents: Agents,
    role: Role,
    provider: Provider,
    brief: Callable[[], str],
    model: type[A],
    objection: Callable[[A], str | None],
) -> A:
    """`objection` says what is wrong with an answer of the right shape, if anything."""
    name, schema = PLANNER if role is Role.PLANNER else REVIEWER, model.model_json_schema()
    async with run.borrow() as worktree:
        await offload(worktree.checkout, run.state.tip)
        shape = briefing.template("answer", schema=json.dumps(schema))
        job = Job(role, name, worktree, provider, Seat(), lambda: briefing.join(brief(), shape), schema=schema)
        feedback, sent_back = None, 0
        while True:
            heard = len(run.state.notes)
            answer = await agents.ask(job, feedback)
            if len(run.state.notes) > heard and run.ledger.undelivered(name):
                feedback = briefing.template("answer_again", problem="the user has added guidance")
                continue
            parsed = parse(run.ledger.secrets.mask(answer.text), model)
            problem = (answer.trouble or parsed) if isinstance(parsed, str) else objection(parsed)
            if not problem and not isinstance(parsed, str):
                return parsed
            run.ledger.logs.add(name, f"-- not a valid answer: {run.ledger.secrets.conceal(problem or '')}")
            if sent_back == _SEND_BACKS:
                raise failure(
                    f"The {role} gave no valid answer in {_SEND_BACKS + 1} tries: {problem}",
                    f"See `loki logs {role}`, then run `loki resume`.",
                )
            feedback, sent_back = briefing.template("answer_again", problem=problem or ""), sent_back + 1


def parse(text: str, model: type[A]) -> A | str:
    """The last JSON object in `text` that fits, wherever it stands; else what is wrong with the largest."""
    problems: list[tuple[int, str]] = []
    for size, value in reversed(list(_objects(text))):
        try:
            return model.model_validate(value)
        except ValidationError as error:
            problems.append((size, explain(error, model)))
    return max(problems)[1] if problems else "the reply holds no JSON object"


def _objects(text: str) -> Iterator[tuple[int, Any]]:
    decoder, position = json.JSONDecoder(), 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            return
        position = opening.end()
        with suppress(ValueError, RecursionError):
            value, position = decoder.raw_decode(text, opening.start())
            yield position - opening.start(), value
