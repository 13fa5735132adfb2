"""What can be known of a session without changing it: all that prompts are built from."""

from dataclasses import dataclass

from loki.contract.conversation import Message
from loki.contract.session import Note
from loki.engine.records.facts import REVIEWER
from loki.store.conversation import Conversation
from loki.store.home import SessionFiles
from loki.store.secrets import Secrets
from loki.store.state import State


@dataclass
class Memory:
    files: SessionFiles
    state: State
    conversation: Conversation
    secrets: Secrets

    def notes_for(self, agent: str) -> list[Note]:
        """A note for one task goes to that task's agent and to the reviewer."""
        return [note for note in self.state.notes if note.task_id in (None, agent) or agent == REVIEWER]

    def guidance(self) -> dict[str, Message]:
        """The whole text of each note, by its id."""
        entries = (each for each in self.conversation.from_user if each.kind == "guidance")
        return {f"note-{number}": entry for number, entry in enumerate(entries, 1)}

    def undelivered(self, agent: str) -> list[Note]:
        return [note for note in self.notes_for(agent) if note.receipts.get(agent) != "delivered"]
