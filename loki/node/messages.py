"""What a supervisor and a node tell each other, beyond the types of the workspace interface."""

from dataclasses import dataclass
from typing import Literal, Protocol

from loki.repository.branch import Work
from loki.repository.config import Setting
from loki.repository.packs import Parcel

Use = Literal["borrow", "fresh", "throw_away"]
"""The method of `Workspaces` that a workspace comes from."""


@dataclass(frozen=True)
class Copy:
    """How to make a node's copy of the user's repository, or of a submodule."""

    path: str
    """From the top of the checkout."""
    cache: str
    """Names the folder that keeps its history for later runs."""
    object_format: str
    head: str
    refs: dict[str, str]
    settings: list[Setting]
    files: dict[str, bytes]
    """Further files of the git folder."""


class Supervising(Protocol):
    """What a node may tell its supervisor. `loan` is the number under which a workspace was lent."""

    async def take_objects(self, parcel: Parcel) -> None: ...

    async def keep(self, loan: int, ref: str, work: Work | None) -> None:
        """Save work to a ref of the loan's task. None deletes the ref."""

    async def hear(self, loan: int, method: str, args: tuple[object, ...]) -> None:
        """An adapter has called this method of its `Listener`."""
