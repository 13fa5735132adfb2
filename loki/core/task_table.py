"""A session's tasks, in file order. A table never changes: `put` gives a new one."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from glob import escape

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import one_line, some
from loki.core.ranking import Ranking, shape_of
from loki.core.task import Held, Queued, TaskRecord, TaskState


class TaskTable:
    def __init__(self, tasks: Iterable[TaskRecord] = ()) -> None:
        self._tasks = {task.id: task for task in tasks}
        self._ranking: Ranking | None = None

    def __getitem__(self, task_id: str) -> TaskRecord:
        return self._tasks[task_id]

    def __contains__(self, task_id: object) -> bool:
        return task_id in self._tasks

    def __iter__(self) -> Iterator[TaskRecord]:
        return iter(self._tasks.values())

    def __len__(self) -> int:
        return len(self._tasks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TaskTable) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"TaskTable({list(self)})"

    def put(self, *tasks: TaskRecord) -> TaskTable:
        """This table with those tasks added or replaced. The ranking is kept if the graph is the same."""
        table = TaskTable()
        table._tasks = self._tasks | {task.id: task for task in tasks}
        if all(task.id in self and shape_of(task) == shape_of(self[task.id]) for task in tasks):
            table._ranking = self._ranking
        return table

    @property
    def ranking(self) -> Ranking:
        self._ranking = self._ranking or Ranking(list(self))
        return self._ranking

    def having(self, kind: type[TaskState]) -> list[TaskRecord]:
        return [task for task in self._tasks.values() if type(task.state) is kind]

    def visited(self) -> list[TaskRecord]:
        """The tasks whose files the user has."""
        return [task for task in self if task.progress.visited]

    def any_open(self) -> bool:
        return any(task.is_open for task in self)

    def next_ready(self) -> TaskRecord | None:
        """The most urgent of the tasks that may start."""
        rank = self.ranking.rank
        return min(self.having(Queued), key=lambda task: rank[task.id], default=None)

    def holder(self, task_id: str) -> TaskRecord:
        """The task in whose hands this one's work is: itself, unless another carries it or has it joined to it."""
        task = self[task_id]
        while other := task.carrier or task.joined_to:
            task = self[other]
        return task

    def carried_by(self, task_id: str) -> list[TaskRecord]:
        """The held and the joined tasks whose work lands with this one."""
        given_away = [task for task in self if task.progress.joined_to or type(task.state) is Held]
        return [task for task in given_away if task.id != task_id and self.holder(task.id).id == task_id]

    def joined_to(self, task_id: str) -> list[TaskRecord]:
        """The tasks that this one's agent does after its own, in their order."""
        return [self[id] for id in self.ranking.dependencies_first if self[id].joined_to == task_id]

    def unused_id(self, stem: str) -> str:
        number = 1
        while f"{stem}-{number}" in self:
            number += 1
        return f"{stem}-{number}"

    def find(self, given: str, session_id: str) -> TaskRecord:
        """The task that a user means. They may copy an id as a narrow table shows it, with dots in it."""
        if given in self:
            return self[given]
        pattern = escape(given).replace("...", "*").replace("…", "*")
        fitting = [id for id in self._tasks if pattern.strip("*") and fnmatchcase(id, pattern)]
        if len(fitting) == 1:
            return self[fitting[0]]
        shown = one_line(given, 60)
        if fitting:
            raise LokiError(ErrorCode.TASK_NOT_FOUND, f"`{shown}` fits {some(fitting)}.", "Give the whole id.")
        near = [id for id in self._tasks if given and id.startswith(given)]
        near = near or get_close_matches(given[:100], self._tasks, n=1)
        next_step = f"Did you mean `{near[0]}`?" if near else "Take an id from `loki tasks`."
        raise LokiError(ErrorCode.TASK_NOT_FOUND, f"Session {session_id} has no task `{shown}`.", next_step)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        """A table is stored as a list of tasks."""
        listed = handler.generate_schema(list[TaskRecord])
        as_list = core_schema.plain_serializer_function_ser_schema(list, return_schema=listed)
        return core_schema.no_info_after_validator_function(cls, listed, serialization=as_list)
