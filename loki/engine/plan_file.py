"""`loki plan`: a session that only plans, turned into a task file and then removed."""

import os
from collections.abc import Callable
from pathlib import Path

import yaml

from loki.contract.errors import ErrorCode, Exit, LokiError, invalid
from loki.contract.plan import Requirement, TaskFile, TaskSpec
from loki.contract.replies import StartSessionResponse
from loki.engine import housekeeping, observe, remote
from loki.engine.starting import Starter
from loki.files import remove
from loki.store.home import SessionFiles, Shelf
from loki.store.secrets import Secrets


class _Readable(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Readable.add_representer(str, _Readable.represent_str)


def plan(
    starter: Starter,
    prd_path: str | Path | None,
    spec: bytes | None,
    out: Path,
    on_start: Callable[[StartSessionResponse], object] | None,
) -> TaskFile:
    if out.exists() or not os.access(out.parent, os.W_OK):
        why = "exists already" if out.exists() else "is not in a folder that can be written"
        raise invalid(f"{out} {why}.", "Give another file with `-o`.")
    path, reading = starter.read(prd_path, spec, starter.options.mode, starter.options.tag)
    if not (file := reading.plan):
        if not path:
            raise invalid("A plan refers to its spec, so the spec must be a file.", "Save it, and give its path.")
        started = starter.start(path, None, plan_only=True)
        files = Shelf.of(starter.repo.git_dir).find(started.session_id)
        try:
            if on_start:
                on_start(started)
            for _ in observe.beats(files, None):
                pass
        except BaseException:
            remote.send(files, "stop", {})
            raise
        finally:
            file = _collect(files)
    if path and reading.text:
        file.spec = os.path.relpath(path.parent / (file.spec or path.name), out.parent.resolve())
    data = {"version": file.version, **file.model_dump(mode="json", exclude_defaults=True)}
    if out.suffix.lower() == ".json":
        import json

        text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    else:
        text = yaml.dump(data, Dumper=_Readable, sort_keys=False, allow_unicode=True, width=100)
    out.write_text(text, encoding="utf-8")
    return file


def _collect(files: SessionFiles) -> TaskFile:
    for _ in observe.beats(files, None):
        pass
    stored = observe.read(files)
    housekeeping.clear(files, stored)
    housekeeping.branch_of(stored).delete()
    remove(files.folder)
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
