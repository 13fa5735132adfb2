"""What the result is held against, and what has been found about each such item."""

from dataclasses import dataclass
from enum import StrEnum

from loki.contract.status import Kind, Standing


class Topic(StrEnum):
    """Where an item comes from."""

    PLAN = "plan"
    TASK = "task"
    NOTE = "note"
    DOUBT = "doubt"
    """Something that only needs a ruling, such as a weakened test."""


@dataclass(frozen=True)
class Judgement:
    standing: Standing
    evidence: str = ""
    commit: str | None = None
    """The result that was judged."""
    kind: Kind | None = None
    """How it was judged."""
    files: tuple[str, ...] = ()
    """The files that the reviewer has cited."""
    fix: str | None = None
    proof: str | None = None
    """If the item is proved, the script that proves it. If it is not met, one that fails."""
    output: str | None = None
    """What the failing proof has printed."""


@dataclass(frozen=True)
class RequirementRecord:
    id: str
    text: str
    task_ids: tuple[str, ...] = ()
    topic: Topic = Topic.PLAN
    kind: Kind | None = None
    """The kind that was set before the work. With none, the reviewer sets it."""
    since: str | None = None
    """The commit before the work on it, if that is not the session's base."""
    judgement: Judgement | None = None
    dispute: str | None = None
    """Why a worker holds its proof to be wrong."""
    archived: bool = False
    """It belongs to a result that was merged. Only its proof still binds."""
    undone: bool = False
    """The user has undone a task that built it, which overrules it."""
    set_aside: Judgement | None = None
    """The verdict from before the undo, which holds again if the work is brought back."""

    @property
    def standing(self) -> Standing | None:
        if self.judgement:
            return self.judgement.standing
        return Standing.MANUAL if self.kind is Kind.MANUAL else None

    @property
    def proof(self) -> str | None:
        """The script that has proved it, and that must keep passing."""
        if self.judgement and self.judgement.standing is Standing.PROVED:
            return self.judgement.proof
        return None

    def kind_for(self, claimed: Kind | None) -> Kind:
        """The kind that a verdict is held to. A reviewer may take on a stricter one than was set, never a laxer."""
        if not claimed:
            return self.kind or Kind.NEW
        strictest_first = list(Kind)
        return min(claimed, self.kind or claimed, key=strictest_first.index)
