"""The one writer. Whoever holds a session's lock changes its records by handing commands to a `Ledger`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from loki.contract.base import now
from loki.contract.conversation import Message
from loki.contract.event_types import EventType
from loki.contract.replies import ActionResponse, InjectInputResponse, StartSessionResponse
from loki.contract.requests import InjectInputRequest, LiveRequest, Steering
from loki.core import public, rules
from loki.core.commands.session import Activity, ConversationLost, Heard, Remembered
from loki.core.effects import Effect, Event, Forget, Log, Remember
from loki.core.state import State
from loki.files import remove, write_atomically
from loki.store import lines, state_file
from loki.store.conversation import Conversation
from loki.store.events import EventLog
from loki.store.home import SessionFiles
from loki.store.logs import Logs
from loki.store.masking import concealed
from loki.store.memory import Memory
from loki.store.secrets import Secrets


class Ledger:
    def __init__(self, files: SessionFiles, state: State, first: object = None) -> None:
        """`first` is a command that happened before anything that the conversation may add to the state."""
        lines.mend(files.conversation)
        self.files = files
        self.secrets = Secrets()
        self.on_change: Callable[[bool], None] = lambda urgent: None
        """Told that there is something to save, and whether it is more than progress to show."""
        self.on_event: Callable[[EventType, bytes], None] = lambda type, line: None
        self._state = state
        self._saved: State | None = None
        self._held_back: list[Effect] | None = None
        self._conversation = Conversation(files.conversation)
        self._events = EventLog(files.events, files.id)
        self._logs = Logs(files.logs)
        if first is not None:
            self.apply(first)
        self._catch_up()

    @property
    def state(self) -> State:
        """The state at this moment. It never changes, so ask again after any `await`."""
        return self._state

    @property
    def memory(self) -> Memory:
        return Memory(self.files, self._state, self._conversation, self.secrets)

    @property
    def last_event(self) -> int:
        return self._events.last_id

    def apply(self, command: object) -> str:
        """Carry out one command, and return its reply. One that is refused changes nothing."""
        state, effects, reply = rules.apply(self._state, concealed(command, self.secrets.conceal), now())
        for effect in effects:
            state = self._converse(effect, state)
        self._state = state
        self.on_change(not isinstance(command, Activity) or command.is_step)
        if self._held_back is None:
            self._publish(effects)
        else:
            self._held_back += effects
        return reply

    @contextmanager
    def events_held_back(self) -> Iterator[None]:
        """Publish what happens in the block only at its end, and not at all if it fails."""
        held: list[Effect] = []
        self._held_back = held
        try:
            yield
        finally:
            self._held_back = None
        self._publish(held)

    def steer(self, request: Steering) -> ActionResponse:
        """Carry out a user's request."""
        after_event = self.last_event
        message = self.apply(request)
        reply = ActionResponse(session_id=self.files.id, status=self._state.status, message=message)
        if isinstance(request, InjectInputRequest):
            return InjectInputResponse(**dict(reply), note=public.note(self._state.notes[-1]))
        if isinstance(request, LiveRequest):
            return StartSessionResponse(**dict(reply), launched=False, after_event=after_event)
        return reply

    def log(self, name: str, text: str) -> None:
        """Add to the log of a task or a role."""
        self._logs.add(name, self.secrets.conceal(text))
        self.on_change(False)

    def save(self) -> None:
        """Write the latest state and the logs. One other thread may do this while commands are applied."""
        state = self._state
        if state is not self._saved:
            write_atomically(self.files.state, state_file.dump(state))
            self._saved = state
        self._logs.flush()

    def _converse(self, effect: Effect, state: State) -> State:
        """The conversation is synced before the state shows the change, so what was acknowledged survives a crash."""
        if isinstance(effect, Forget):
            self._conversation.clear()
            self.files.spec.unlink(missing_ok=True)
            self.files.guidance.unlink(missing_ok=True)
            remove(self.files.attachments)
        elif isinstance(effect, Remember):
            message = self._conversation.add(effect.kind, effect.text, effect.task_id)
            if message.role == "user":
                return self._seen(message, state)
        return state

    def _seen(self, message: Message, state: State) -> State:
        if message.kind == "spec":
            write_atomically(self.files.spec, message.text.encode())
        if message.kind == "guidance":
            self._copy_guidance(state)
        return rules.apply(state, Remembered(message.id), now()).state

    def _copy_guidance(self, state: State) -> None:
        whole = Memory(self.files, state, self._conversation, self.secrets).whole_notes()
        sections = [f"## {note.id}\n\n{whole[note.id]}\n\n" for note in state.notes if not note.task_id]
        write_atomically(self.files.guidance, "".join(sections).encode())

    def _publish(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            if isinstance(effect, Log):
                self._logs.add(effect.name, effect.text, is_lokis=True)
            elif isinstance(effect, Event):
                line = self._events.add(effect.type, {"message": effect.message, **effect.data})
                self.on_event(effect.type, line)

    def _catch_up(self) -> None:
        """The state may lag behind the conversation by what came just before a crash."""
        if self._state.entries_seen > self._conversation.last_id:
            self.apply(ConversationLost())
        for message in self._conversation.from_user:
            if message.id > self._state.entries_seen:
                self.apply(Heard(message.kind, message.text, message.task_id, message.timestamp))
                self._state = self._seen(message, self._state)
        if self._state.notes and not self.files.guidance.exists():  # a session of format 1 has none
            self._copy_guidance(self._state)


def imagine(state: State, commands: Iterable[object]) -> tuple[State, list[str]]:
    """The state that these commands would lead to, and their replies. Nothing is written."""
    conceal = Secrets().conceal
    replies = []
    for command in commands:
        state, _, reply = rules.apply(state, concealed(command, conceal), now())
        if reply:
            replies.append(reply)
    return state, replies
