"""Short ways to read a spec in a test."""

import json
from pathlib import Path
from textwrap import dedent

import pytest

from loki import LokiError
from loki.contract.plan import CONTEXT
from loki.operations.user_checkout import UserCheckout
from loki.repository.repo import Repo
from loki.spec import parts
from loki.spec import reading as spec


def read(content, name="tasks.md", **how):
    if isinstance(content, dict | list):
        content, name = json.dumps(content, indent=1), "tasks.json"
    data = dedent(content).lstrip("\n").encode() if isinstance(content, str) else content
    path = name and Path("/nonexistent", name)
    part = parts.named(data, path, path.name if path else "standard input")
    return spec.read([part], UserCheckout(Repo(Path("/nonexistent"), Path("/nonexistent/.git"))), **how)


def read_files(project, *names, **how):
    return spec.read([project.root / name for name in names], UserCheckout(Repo.find(project.root)), **how)


def tasks(content, name="tasks.md", **how):
    return {task.id: task for task in read(content, name, **how).plan.tasks}


def graph(content, name="tasks.md", **how):
    """Such as `{"c": "a b"}` for a task that depends on two others."""
    return {id: " ".join(sorted(task.depends_on)) for id, task in tasks(content, name, **how).items()}


def body(task):
    return task.description.partition(CONTEXT)[0].strip()


def refusal(content, name="tasks.md", **how):
    with pytest.raises(LokiError) as raised:
        read(content, name, **how)
    assert raised.value.exit_code == 2
    return str(raised.value)
