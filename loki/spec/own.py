"""Loki's own task file. It is read strictly: an unknown key is a mistake."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from loki.contract import graph
from loki.contract.plan import MAX_SPEC_BYTES, TaskFile
from loki.contract.validation import explain, first_problem
from loki.spec import source
from loki.spec.items import Imported, fill_ids, headline, paragraphs
from loki.spec.json_text import Document
from loki.spec.locating import LOKI
from loki.spec.source import Fault

_LISTS = ("checks", "dependsOn", "depends_on")
_MAY_BE_BLANK = ("version", "requirements", "description", "dependsOn", "depends_on", "priority", "landsWithNext")


def read(document: Document, path: Path | None) -> Imported:
    plan = _validated(document)
    ids = fill_ids([task.id for task in plan.tasks])
    for task, id in zip(plan.tasks, ids, strict=True):
        title, rest = headline(task.title, 2000)
        task.id = id
        task.title = title or id
        task.description = paragraphs(rest, task.description)
    if found := graph.locate([(id, task.depends_on) for id, task in zip(ids, plan.tasks, strict=True)]):
        place, cause = found
        raise Fault(cause, document.line(("tasks", place)))
    notices = _check_requirements(plan, set(ids), document)
    background = plan.background
    if background is None and plan.spec:
        try:
            background = _prd(plan.spec, path)
        except Fault as fault:
            cause = f"its spec `{plan.spec}` cannot be used: {fault.cause}"
            raise Fault(cause, document.line(("spec",)), fault.next_step) from None
    return Imported(LOKI, plan, background or "", notices=notices)


def _validated(document: Document) -> TaskFile:
    data = _tidy(document.value)
    if isinstance(data.get("tasks"), list):
        data["tasks"] = [_tidy(task) for task in data["tasks"]]
    if data.get("version") in ("1", "1.0"):
        data["version"] = 1
    try:
        return TaskFile.model_validate(data)
    except ValidationError as error:
        line = document.line(first_problem(error)["loc"])
        next_step = "Correct the file or, if it is another tool's, have a planner read it with `--plan`."
        raise Fault(explain(error, TaskFile), line, next_step) from None


def _tidy(data: Any) -> Any:
    """A key that is left blank has its default, and one value stands for a list of one."""
    if not isinstance(data, dict):
        return data
    tidied = {}
    for key, value in data.items():
        if key in _LISTS and isinstance(value, str):
            tidied[key] = [value]
        elif value is not None or key not in _MAY_BE_BLANK:
            tidied[key] = value
    return tidied


def _check_requirements(plan: TaskFile, ids: set[str], document: Document) -> list[str]:
    """Returns a notice for each requirement that names something that is no task."""
    notices = []
    seen = set()
    for place, requirement in enumerate(plan.requirements):
        if requirement.id in seen:
            raise Fault(f"two requirements have the id `{requirement.id}`", document.line(("requirements", place)))
        seen.add(requirement.id)
        if unknown := [id for id in requirement.tasks if id not in ids]:
            notices.append(
                f"Requirement {requirement.id} names `{unknown[0]}`, which is not a task. The review still asks for it."
            )
    return notices


def _prd(name: str, task_file: Path | None) -> str:
    if not task_file and not Path(name).is_absolute():
        raise Fault("it is relative to a task file that has no folder", next_step="Start the task file by its path.")
    prd = task_file.parent / name if task_file else Path(name)
    next_step = "Give its path, relative to the task file."
    try:
        if not prd.is_file():
            raise Fault("there is no such file", next_step=next_step)
        with prd.open("rb") as file:
            data = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise Fault(str(error.strerror), next_step=next_step) from None
    source.require_short(len(data))
    return source.decode(data)
