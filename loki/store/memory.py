"""What is known of a session at one moment: all that prompts are built from."""

from dataclasses import dataclass

from loki.core.state import State
from loki.store.conversation import Conversation
from loki.store.home import SessionFiles
from loki.store.secrets import Secrets


@dataclass(frozen=True)
class Memory:
    files: SessionFiles
    state: State
    conversation: Conversation
    secrets: Secrets

    def whole_notes(self) -> dict[str, str]:
        """The text of each note, by its id. The state holds only its start and its end."""
        entries = self.conversation.of_kind("guidance")
        return {note.id: entry.text for note, entry in zip(self.state.notes, entries, strict=False)}
