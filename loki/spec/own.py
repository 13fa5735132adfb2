"""Loki's own task file. It is read strictly: an unknown key is a mistake."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from loki.contract import graph
from loki.contract.plan import TaskFile
from loki.contract.validation import explain, first_problem
from loki.spec.items import Imported, fill_ids, headline, paragraphs
from loki.spec.json_text import Document
from loki.spec.locating import LOKI
from loki.spec.rows import as_list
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
    return Imported(LOKI, plan, plan.background or "", notices=notices, spec_paths=_spec_paths(plan, path, document))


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


def _spec_paths(plan: TaskFile, task_file: Path | None, document: Document) -> list[Path]:
    """Where the `spec` key leads. Beside a `background`, the spec only adds pictures, and may be gone."""
    paths = []
    for name in as_list(plan.spec or None):
        path = task_file.parent / name if task_file else Path(name)
        if not task_file and not path.is_absolute():
            cause = "it is relative to a task file that has no folder"
            next_step = "Start the task file by its path."
        elif not (os.path.isfile(path) or os.path.isdir(path)):
            cause = "there is no such file"
            next_step = "Give its path, relative to the task file."
        else:
            paths.append(path)
            continue
        if plan.background is None:
            raise Fault(f"its spec `{name}` cannot be used: {cause}", document.line(("spec",)), next_step)
    return paths
