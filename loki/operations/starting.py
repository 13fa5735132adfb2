"""The caller's side of `start`, `resume` and `prompt`: reads the spec, and hands a supervisor its order."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from loki.contract.errors import LokiError, invalid
from loki.contract.plan import MAX_SPEC_BYTES, Preview, Reading
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import LocalOptions, StartOptions
from loki.contract.settings import Settings
from loki.contract.status import Provider, SessionStatus
from loki.contract.text import one_line
from loki.engine.launch import Launch
from loki.operations import observe, scaffold, spawn
from loki.repository.repo import Repo
from loki.spec.reading import read as read_spec
from loki.store import channel
from loki.store.conversation import Conversation
from loki.store.events import last_id
from loki.store.home import SessionFiles
from loki.store.state import Source, State


class Starter:
    def __init__(self, cwd: Path, repo: Repo, provider: Provider | None, options: StartOptions | None) -> None:
        self.cwd, self.repo = cwd, repo
        self.options = LocalOptions(**dict(options or {}))
        given = {**dict(self.options), "provider": provider}
        self.flags = {key: value for key, value in given.items() if key in Settings.model_fields and value is not None}
        del self.flags["deploy"]  # the option says whether; the setting says how
        if "sandbox" in self.flags:
            self.flags["sandbox"] = {"enabled": self.flags["sandbox"]}

    def start(self, prd_path: str | Path | None, spec: bytes | None, plan_only: bool = False) -> StartSessionResponse:
        path, reading = self.read(prd_path, spec, self.options.mode, self.options.tag)
        if reading.plan and not reading.plan.tasks and not self.options.dry_run:
            return _no_session(SessionStatus.COMPLETED, reading.summary, reading.notices)
        source = Source(digest=_digest(reading), mode=self.options.mode, tag=self.options.tag)
        return self._launch(prd_path=path and str(path), reading=reading, source=source, plan_only=plan_only)

    def resume(self, files: SessionFiles) -> StartSessionResponse:
        if reply := self._tell_live(files, "resume", {}):
            return reply
        stored = observe.read(files)
        order = self._compare_spec(stored)
        done = stored.session.status is SessionStatus.COMPLETED
        idle = done and not self._has_options()
        if idle and Conversation(files.conversation).last_id_of_user <= stored.entries_seen:
            message = f"Session {files.id} is completed already. `loki prompt` asks for more."
            if self.options.dry_run:
                return self._launch(session=files.folder, notices=[*order.get("notices", []), message])
            return StartSessionResponse(
                session_id=files.id,
                status=stored.session.status,
                message=message,
                notices=order.get("notices", []),
                after_event=last_id(files.events),
            )
        return self._launch(session=files.folder, **order)

    def prompt(self, files: SessionFiles | None, text: str) -> StartSessionResponse:
        if files and (reply := self._tell_live(files, "prompt", {"text": text})):
            return reply
        return self._launch(session=files and files.folder, request=text)

    def read(
        self,
        prd_path: str | Path | None,
        data: bytes | None,
        mode: Literal["import", "plan"] | None,
        tag: str | None,
    ) -> tuple[Path | None, Reading]:
        if data is not None:
            return None, read_spec(data, None, mode, tag)
        try:
            path = self._default_spec() if prd_path is None else (self.cwd / prd_path)
            with open(path, "rb") as file:
                data = file.read(MAX_SPEC_BYTES + 1)
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else "that is no path"
            raise invalid(f"{one_line(str(prd_path))} cannot be read: {why}.", self._meant(str(prd_path))) from None
        kept = path.parent.resolve() / path.name if path.is_file() else None  # a pipe cannot be read again
        if scaffold.is_outline(data):
            raise invalid(f"{path.name} is still the outline from `loki init`.", "Replace its <parts> with your own.")
        return kept, read_spec(data, kept, mode, tag)

    def _meant(self, given: str) -> str:
        from difflib import get_close_matches

        if near := get_close_matches(
            given[:200], [path.name for path in self.cwd.iterdir() if path.is_file()], n=1, cutoff=0.75
        ):
            return f"Did you mean {near[0]}?"
        return "Give the path of a spec file." + ' For a request in words, use `loki prompt "..."`.' * (" " in given)

    def _default_spec(self) -> Path:
        for folder in (self.cwd, self.repo.root):
            if found := scaffold.default_spec(folder):
                return found
        raise invalid(
            "There is no prd.md here.",
            "Name a spec with `loki start FILE`, or get an outline from `loki init`.",
        )

    def _compare_spec(self, stored: State) -> dict[str, Any]:
        path, source, options = stored.session.prd_path, stored.source, self.options
        if (options.mode or options.tag) and not options.replan:
            raise invalid(
                "`--plan`, `--import` and `--tag` say how a spec is read.", "Add `--replan`, or leave them out."
            )
        if source and (options.mode or options.tag):
            source = Source(digest=source.digest, mode=options.mode, tag=options.tag)
        if not path or not source:
            if self.options.replan:
                raise invalid("This session has no spec file to read again.", "Use `loki prompt` to ask for a change.")
            return {}
        try:
            reading = self.read(path, None, source.mode, source.tag)[1]
        except LokiError:
            if self.options.replan:
                raise
            reading = None
        if reading and _digest(reading) == source.digest:
            return {"notices": ["The spec has not changed, so there is nothing to replan."] * self.options.replan}
        if reading and self.options.replan:
            return {"reading": reading, "source": source.model_copy(update={"digest": _digest(reading)})}
        edited = f"{Path(path).name} has been edited or moved since the session began, and this run does not use that."
        return {"notices": [f"{edited} `loki resume --replan` does."]}

    def _tell_live(self, files: SessionFiles, operation: str, arguments: dict[str, Any]) -> StartSessionResponse | None:
        how = {"with_options": self._has_options(), "dry_run": self.options.dry_run}
        reply = channel.ask(files.socket, operation, arguments | how)
        return StartSessionResponse.model_validate(reply) if reply else None

    def _has_options(self) -> bool:
        options = self.options
        return bool(self.flags or options.mode or options.replan or options.merge or options.pr or options.deploy)

    def _launch(self, **order: Any) -> StartSessionResponse:
        launch = Launch(root=self.repo.root, git_dir=self.repo.git_dir, options=self.options, flags=self.flags, **order)
        if self.options.dry_run:
            from loki.operations.preview import preview

            found = preview(launch)
            return _no_session(SessionStatus.STOPPED, found.summary, found.notices, found)
        process = spawn.take()
        assert process.stdin and process.stdout and process.stderr
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(launch.model_dump_json().encode() + b"\n")
        with process.stdout, process.stderr:
            if (reply := channel.decode(process.stdout.readline())) is None:
                from loki.store.failures import as_user_error

                printed = process.stderr.read().decode(errors="replace")
                raise as_user_error(RuntimeError(f"The supervisor ended before it had answered.\n{printed}"))
        return StartSessionResponse.model_validate(reply)


def _no_session(
    status: SessionStatus, message: str, notices: list[str], preview: Preview | None = None
) -> StartSessionResponse:
    return StartSessionResponse(
        session_id="", status=status, message=message, notices=notices, launched=False, preview=preview
    )


def _digest(reading: Reading) -> str:
    return sha256(reading.model_dump_json(include={"text", "plan"}).encode()).hexdigest()
