"""`loki plan`: a session that only plans, turned into a task file and then removed."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

import yaml

from loki.contract.errors import ErrorCode, Exit, LokiError, invalid
from loki.contract.plan import MAX_SPEC_BYTES, Requirement, TaskFile, TaskSpec
from loki.contract.replies import StartSessionResponse
from loki.files import remove
from loki.operations import housekeeping, observe, remote
from loki.operations.starting import Starter
from loki.store.home import RepoSessions
from loki.store.secrets import Secrets
from loki.store.state import State


class _Readable(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # YAML reads these three as line breaks unless they are escaped.
        style = '"' if re.search("[\x85\u2028\u2029]", data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)


_Readable.add_representer(str, _Readable.represent_str)


def plan(
    starter: Starter,
    prd_path: str | Path | None,
    spec: bytes | None,
    out: Path,
    on_start: Callable[[StartSessionResponse], object] | None,
) -> TaskFile:
    if starter.options.dry_run:
        raise invalid("`plan` has no dry run.", "Run `loki start --dry-run`.")
    if os.path.lexists(out) or not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        why = "exists already" if os.path.lexists(out) else "is not in a folder that can be written"
        raise invalid(f"{out} {why}.", "Give another file with `-o`.")
    path, reading = starter.read(prd_path, spec, starter.options.mode, starter.options.tag)
    if file := reading.plan:
        file.setup, file.checks = starter.flags.get("setup", file.setup), starter.flags.get("checks", file.checks)
        if not file.spec and reading.text:  # an imported list, whose open tasks the agents must not get twice
            file.background = reading.text
    elif path:
        file = _from_planner(starter, path, on_start)
    else:
        raise invalid("A plan refers to its spec, so the spec must be a file.", "Save it, and give its path.")
    if path and (file.spec or reading.text):
        file.spec = os.path.relpath(path.parent / (file.spec or path.name), out.parent.resolve())
    data = dump(file, as_json=out.suffix.lower() == ".json").encode()
    if len(data) > MAX_SPEC_BYTES:
        raise invalid("The task file would be larger than the limit of 5 MB.", "Split the spec.")
    try:
        with open(out, "xb") as written:
            written.write(data)
    except OSError as error:
        raise invalid(f"{out} cannot be written: {error.strerror}.", "Give another file with `-o`.") from None
    return file


def dump(file: TaskFile, as_json: bool) -> str:
    data = {"version": file.version, **file.model_dump(mode="json", exclude_defaults=True)}
    if as_json:
        return json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return yaml.dump(data, Dumper=_Readable, sort_keys=False, allow_unicode=True, width=100)


def _from_planner(starter: Starter, path: Path, on_start: Callable[[StartSessionResponse], object] | None) -> TaskFile:
    started = starter.start(path, None, plan_only=True)
    files = RepoSessions.of(starter.repo.git_dir).find(started.session_id)
    try:
        if on_start:
            on_start(started)
        observe.await_end(files)
    except BaseException:
        remote.send(files, "stop", {})
        observe.await_end(files)
        raise
    finally:
        stored = observe.read(files)
        housekeeping.clear(files, stored)
        housekeeping.branch_of(stored).delete()
        remove(files.folder)
    return _task_file(stored)


def _task_file(stored: State) -> TaskFile:
    if stored.session.exit_code != Exit.DONE:
        code = (
            ErrorCode.PROVIDER_NOT_AVAILABLE
            if stored.session.exit_code == Exit.PROVIDER
            else ErrorCode.OPERATION_FAILED
        )
        raise LokiError(code, f"No plan was made. {stored.session.reason}", "Put that right and run `loki plan` again.")
    reveal = Secrets().reveal
    kept = {"id", "title", "description", "depends_on", "estimate", "check"}
    return TaskFile(
        setup=stored.setup and reveal(stored.setup.command),
        checks=stored.checks and [reveal(check.command) for check in stored.checks],
        requirements=[Requirement(id=each.id, text=each.text, tasks=each.tasks) for each in stored.requirements],
        tasks=[TaskSpec(**task.model_dump(include=kept, by_alias=False)) for task in stored.tasks],
    )
