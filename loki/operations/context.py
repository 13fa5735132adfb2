"""`loki context`: exactly what the next agent will be told."""

from loki.contract.conversation import ContextResponse
from loki.core import roles
from loki.core.state import State
from loki.core.task import Running, TaskRecord
from loki.prompts import briefs, common_files
from loki.prompts.text import join, template
from loki.sessions.reading import read
from loki.store.conversation import CHARS_PER_TOKEN, Conversation
from loki.store.home import SessionFiles
from loki.store.memory import Memory
from loki.store.secrets import Secrets


def context(files: SessionFiles) -> ContextResponse:
    state = read(files)
    memory = Memory(files, state, Conversation(files.conversation), Secrets())
    task = None if state.plan.wanted else _next_task(state)
    if state.plan.wanted:
        prompt = join(template(roles.PLANNER.prompt), briefs.planner(memory))
    else:
        prompt = join(
            briefs.shared(roles.WORKER, memory, common_files.text(state)),
            briefs.worker(memory, task.id if task else None),
            briefs.feedback(task.progress.turn) if task else None,
        )
    return ContextResponse(
        session_id=files.id,
        task_id=task.id if task else None,
        prompt=memory.secrets.mask(prompt),
        chars=len(prompt),
        estimated_tokens=len(prompt) // CHARS_PER_TOKEN,
        messages=memory.conversation.messages(),
        tools=list(state.agents.tools),
    )


def _next_task(state: State) -> TaskRecord | None:
    rank = state.tasks.ranking.rank
    waiting = [task for task in state.tasks if task.is_open and not isinstance(task.state, Running)]
    return state.tasks.next_ready() or min(waiting, key=lambda task: rank[task.id], default=None)
