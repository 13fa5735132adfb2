"""`loki plan`: a session that only plans, turned into a task file and then removed."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import yaml

from loki.contract.errors import ErrorCode, LokiError, invalid
from loki.contract.plan import MAX_SPEC_BYTES, Requirement, TaskFile, TaskSpec
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import StopRequest
from loki.core import public
from loki.core.life import Cause, Ended
from loki.core.state import State
from loki.core.task import TaskRecord
from loki.files import remove
from loki.operations import cleaning, observe, specs, steering
from loki.operations.starting import Starter
from loki.sessions.reading import branch_of, read
from loki.spec.rows import as_list
from loki.store.home import RepoSessions
from loki.store.secrets import Secrets


class _Readable(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = "|" if "\n" in data else None
        if re.search("[\x85\u2028\u2029]", data):  # YAML reads these three as line breaks unless they are escaped
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Readable.add_representer(str, _Readable.represent_str)


def plan(
    starter: Starter,
    prd_path: specs.Paths,
    data: bytes | None,
    out: Path,
    on_start: Callable[[StartSessionResponse], object] | None,
) -> TaskFile:
    if starter.options.dry_run:
        raise invalid("`plan` has no dry run.", "Run `loki start --dry-run`.")
    if os.path.lexists(out):
        raise invalid(f"{out} exists already.", "Give another file with `-o`.")
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise invalid(f"{out} is not in a folder that can be written.", "Give another file with `-o`.")
    starter.refuse_issues()
    spec = starter.read(prd_path, data)
    paths = spec.paths
    if file := spec.reading.plan:
        file.setup = starter.flags.get("setup", file.setup)
        file.checks = starter.flags.get("checks", file.checks)
        if file.spec and len(paths) == 1 and paths[0].is_file():  # a task file, which names its spec itself
            paths = [paths[0].parent / name for name in as_list(file.spec)]
        elif spec.reading.text:  # an imported list, whose open tasks the agents must not get twice
            file.background = spec.reading.text
        else:
            paths = []
    elif paths:
        file = _from_planner(starter, spec, on_start)
    else:
        raise invalid("A plan refers to its spec, so the spec must be a file.", "Save it, and give its path.")
    if paths:
        names = [os.path.relpath(path, out.parent.resolve()) for path in paths]
        file.spec = names[0] if len(names) == 1 else names
    content = dump(file, as_json=out.suffix.lower() == ".json").encode()
    if len(content) > MAX_SPEC_BYTES:
        raise invalid("The task file would be larger than the limit of 5 MB.", "Split the spec.")
    try:
        with open(out, "xb") as written:
            written.write(content)
    except OSError as error:
        raise invalid(f"{out} cannot be written: {error.strerror}.", "Give another file with `-o`.") from None
    return file


def dump(file: TaskFile, as_json: bool) -> str:
    data = {"version": file.version, **file.model_dump(mode="json", exclude_defaults=True)}
    if as_json:
        return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return yaml.dump(data, Dumper=_Readable, sort_keys=False, allow_unicode=True, width=100)


def _from_planner(
    starter: Starter, spec: specs.Spec, on_start: Callable[[StartSessionResponse], object] | None
) -> TaskFile:
    started = starter.start(spec, plan_only=True)
    files = RepoSessions.of(starter.repo.git_dir).find(started.session_id)
    try:
        if on_start:
            on_start(started)
        observe.await_end(files)
    except BaseException:
        steering.send(files, StopRequest())
        observe.await_end(files)
        raise
    finally:
        state = read(files)
        cleaning.clear(files, state)
        branch_of(state).delete()
        remove(files.folder)
    return _task_file(state)


def _task_file(state: State) -> TaskFile:
    """A plan that has been paid for is kept, however the run has ended."""
    if state.plan.questions:
        raise invalid(
            f"No plan was made. {public.reason(state)}", "Answer that in the spec, and run `loki plan` again."
        )
    if state.plan.wanted:
        is_provider = isinstance(state.life, Ended) and state.life.ending.cause is Cause.PROVIDER
        code = ErrorCode.PROVIDER_NOT_AVAILABLE if is_provider else ErrorCode.OPERATION_FAILED
        raise LokiError(code, f"No plan was made. {public.reason(state)}", "Put that right and run `loki plan` again.")
    reveal = Secrets().reveal
    checks = state.checks
    return TaskFile(
        setup=reveal(checks.setup.command) if checks.setup else None,
        checks=None if checks.named is None else [reveal(check.command) for check in checks.named],
        requirements=[
            Requirement(id=each.id, text=each.text, tasks=list(each.task_ids), kind=each.kind)
            for each in state.requirements
        ],
        tasks=[spec_of(task) for task in state.tasks],
    )


def spec_of(task: TaskRecord) -> TaskSpec:
    return TaskSpec(
        id=task.id,
        title=task.title,
        description=task.description,
        depends_on=list(task.depends_on),
        estimate=task.estimate,
        files=list(task.files),
        check=task.check,
        priority=task.priority,
        provider=task.provider,
        model=task.model,
        lands_with_next=task.lands_with_next,
    )
