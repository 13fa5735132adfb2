"""What happens in the review."""

from collections.abc import Mapping
from typing import NamedTuple

from loki.core.requirement import Judgement


class ReviewBegan(NamedTuple):
    """All that needs a ruling becomes an item: notes, tasks that no requirement covers, and what was flagged."""


class Doubted(NamedTuple):
    """A further item for the reviewer to rule on. `met` will mean that what it describes is all right."""

    id: str
    text: str


class Judged(NamedTuple):
    id: str
    judgement: Judgement


class GapSpotted(NamedTuple):
    """The reviewer misses something that the spec asks for, and that no item covers."""

    id: str
    text: str
    judgement: Judgement


class GapsFound(NamedTuple):
    """The description of a task for each item that is not met, by the item's id."""

    descriptions: Mapping[str, str]


class ProofDisputed(NamedTuple):
    """The worker on a gap holds the proof that is its check to be wrong."""

    task_id: str
    why: str
