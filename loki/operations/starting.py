"""The caller's side of `start`, `resume` and `prompt`: it hands a supervisor its order."""

from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from loki.contract.errors import LokiError, conflict, invalid
from loki.contract.replies import StartSessionResponse
from loki.contract.requests import FollowUpRequest, LiveRequest, LocalOptions, StartOptions, UndoRequest, UnpauseRequest
from loki.contract.settings import Settings
from loki.contract.status import Provider, SessionStatus
from loki.core import approval
from loki.core.launch import Goal, Launch
from loki.core.state import Source, State
from loki.operations import spawn, specs
from loki.repository import bases
from loki.repository.repo import Repo
from loki.sessions.reading import read, repo_of
from loki.store import channel, state_file
from loki.store.conversation import Conversation
from loki.store.events import last_id
from loki.store.failures import as_user_error
from loki.store.home import SessionFiles


class Starter:
    def __init__(self, cwd: Path, repo: Repo, provider: Provider | None, options: StartOptions | None) -> None:
        self.cwd = cwd
        self.repo = repo
        self.options = LocalOptions(**dict(options or {}))
        self.flags = _settings_among(self.options, provider)

    def read(self, prd_path: specs.Paths, data: bytes | None) -> specs.Spec:
        return specs.read(self.cwd, self.repo, prd_path, data, self.options)

    def start(self, spec: specs.Spec, plan_only: bool = False) -> StartSessionResponse:
        reading = spec.reading
        if reading.plan and not reading.plan.tasks and not self.options.dry_run:
            return _no_session(SessionStatus.COMPLETED, reading.summary, reading.notices)
        return self._launch(prd_path=spec.prd_path, reading=reading, source=spec.source, plan_only=plan_only)

    def resume(self, files: SessionFiles) -> StartSessionResponse:
        self.refuse_issues()
        if reply := self._tell_live(files, UnpauseRequest()):
            return reply
        state = read(files)
        order = self._compare_spec(state)
        if not self._has_nothing_to_do(files, state):
            return self._launch(session=files.folder, **order)
        notices = order.get("notices", [])
        message = f"Session {files.id} is completed already. `loki prompt` asks for more."
        if self.options.dry_run:
            return self._launch(session=files.folder, notices=[*notices, message])
        after_event = last_id(files.events)
        return StartSessionResponse(
            session_id=files.id, status=state.status, message=message, notices=notices, after_event=after_event
        )

    def prompt(self, files: SessionFiles | None, text: str) -> StartSessionResponse:
        self.refuse_issues()
        if files and (reply := self._tell_live(files, FollowUpRequest(text=text))):
            return reply
        return self._launch(session=files and files.folder, request=text)

    def pursue(self, files: SessionFiles, goal: Goal) -> StartSessionResponse:
        state = read(files)
        if not state.status.ended:
            raise conflict(f"Session {files.id} is still {state.status}.", "Run `loki wait` or `loki stop` first.")
        self.repo = repo_of(state)
        return self._launch(session=files.folder, goal=goal)

    def undo(self, files: SessionFiles, request: UndoRequest) -> StartSessionResponse:
        self.repo = repo_of(read(files))
        return self._launch(session=files.folder, undo=request)

    def approve(self, files: SessionFiles) -> StartSessionResponse:
        """What is approved is the plan that was shown."""
        options = self.options
        self.refuse_issues()
        if options.dry_run or options.approve or options.replan or options.mode or options.tag or options.base:
            raise invalid("`approve` takes no option about the spec, the base or a dry run.", "Leave it out.")
        state = read(files)
        approval.require_awaited(state)
        return self._launch(session=files.folder, approves=True, **self._compare_spec(state))

    def refuse_issues(self) -> None:
        if self.options.issues or self.options.labels:
            raise invalid("Only `start` takes issues and labels.", "Leave them out.")

    @property
    def _has_options(self) -> bool:
        options = self.options
        is_about_the_plan = options.mode or options.replan or options.approve
        return bool(self.flags or is_about_the_plan or options.base or options.delivers)

    def _has_nothing_to_do(self, files: SessionFiles, state: State) -> bool:
        if state.status is not SessionStatus.COMPLETED or self._has_options:
            return False
        return Conversation(files.conversation).last_id_of_user <= state.entries_seen

    def _compare_spec(self, state: State) -> dict[str, Any]:
        """The part of the order that comes from reading the session's spec again."""
        options = self.options
        path = state.session.prd_path
        source = state.plan.source
        says_how = options.mode or options.tag
        if says_how and not options.replan:
            cause = "`--plan`, `--import` and `--tag` say how a spec is read."
            raise invalid(cause, "Add `--replan`, or leave them out.")
        if not source or not (path or source.has_issues):
            if options.replan:
                raise invalid("This session has no spec file to read again.", "Use `loki prompt` to ask for a change.")
            return {}
        if not options.replan:
            return {"notices": self._unused_edits(state, source)}
        if says_how:
            source = replace(source, mode=options.mode, tag=options.tag)
        spec = specs.read_again(self.repo, path, source)
        if spec.source.digest == source.digest:
            return {"notices": ["The spec has not changed, so there is nothing to replan."]}
        return {"reading": spec.reading, "source": spec.source}

    def _unused_edits(self, state: State, source: Source) -> list[str]:
        """A notice if the spec is no longer what was planned. Issues are not fetched just for this."""
        path = state.session.prd_path
        if not path or source.has_issues:
            return []
        change = "has been edited or moved since the session began"
        with suppress(LokiError):
            spec = specs.read_again(self.repo, path, source)
            if spec.source.digest == source.digest:
                return []
            if not specs.was_touched_since(spec, state.session.started_at):  # a file is gone, or Loki is newer
                change = "is read differently than when the session began"
        name = Path(path).name if len(source.files) <= 1 else f"{Path(path).name} or a file that belongs to it"
        return [f"{name} {change}, and this run does not use that. `loki resume --replan` does."]

    def _tell_live(self, files: SessionFiles, request: LiveRequest) -> StartSessionResponse | None:
        request.with_options = self._has_options
        request.dry_run = self.options.dry_run
        reply = channel.ask(files.socket, request)
        return StartSessionResponse.model_validate(reply) if reply else None

    def _launch(self, **order: Any) -> StartSessionResponse:
        if self.options.base:
            if order.get("session") and not order.get("goal"):
                raise invalid("This session has its base already.", "`loki sync --base REF` moves it to another.")
            order["base"], order["target"] = bases.choose(self.repo, self.options.base)
        cwd = self.cwd.resolve()
        if self.repo.root in cwd.parents:
            order["started_in"] = str(cwd.relative_to(self.repo.root))
        launch = Launch(root=self.repo.root, git_dir=self.repo.git_dir, options=self.options, flags=self.flags, **order)
        if not self.options.dry_run:
            return _hand_over(launch)
        from loki.operations.preview import preview  # a real start need not load the rules twice

        found = preview(launch)
        reply = _no_session(SessionStatus.STOPPED, found.summary, found.notices)
        reply.preview = found
        return reply


def _settings_among(options: LocalOptions, provider: Provider | None) -> dict[str, Any]:
    given = {**dict(options), "provider": provider}
    flags = {key: value for key, value in given.items() if key in Settings.model_fields and value is not None}
    del flags["pr"], flags["deploy"]  # the option says whether, and the setting says how
    if "sandbox" in flags:
        flags["sandbox"] = {"enabled": flags["sandbox"]}
    return flags


def _hand_over(launch: Launch) -> StartSessionResponse:
    with closing(replies_to(launch)) as replies:
        return StartSessionResponse.model_validate(next(replies))


def replies_to(launch: Launch) -> Generator[Any]:
    """Give a new supervisor its order, and yield each of its answers."""
    process = spawn.take()
    assert process.stdin and process.stdout and process.stderr
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(launch.model_dump_json().encode() + b"\n")
    state_file.prepare()  # the supervisor is still loading
    with process.stdout, process.stderr:
        while (reply := channel.decode_reply(process.stdout.readline())) is not None:
            yield reply
        printed = process.stderr.read().decode(errors="replace")
        raise as_user_error(RuntimeError(f"The supervisor ended before it had answered.\n{printed}"))


def _no_session(status: SessionStatus, message: str, notices: list[str]) -> StartSessionResponse:
    return StartSessionResponse(session_id="", status=status, message=message, notices=notices, launched=False)
