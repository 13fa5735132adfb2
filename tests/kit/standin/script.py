"""What a script is given and what it gives back, in no provider's terms."""

from dataclasses import dataclass, field
from enum import Enum, auto

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 100


@dataclass(frozen=True)
class Request:
    provider: str
    credential: str
    """The key or token that it came with."""
    conversation: str
    replies: int
    """How many replies of the model the conversation holds."""
    latest: str
    """What has come since the last of them: a prompt, a note, a tool's output."""
    text: str = field(repr=False)
    """The whole conversation, without the system prompt."""
    model: str
    tools: list[str]
    body: dict = field(repr=False)
    """As the CLI sent it."""


class Fault(Enum):
    RATE_LIMIT = auto()
    USAGE_LIMIT = auto()
    """A CLI may read its reset time only under `environment(..., login="subscription")`."""
    BAD_LOGIN = auto()
    NO_CREDIT = auto()
    UNKNOWN_MODEL = auto()
    OVERLOAD = auto()
    CONTEXT_OVERFLOW = auto()


@dataclass(frozen=True)
class Reply:
    kind: str
    args: tuple
    headers: dict = field(default_factory=dict)
    """Further headers of the response."""


def say(text):
    return Reply("say", (text,))


def shell(command):
    return Reply("shell", (command,))


def write(path, content):
    return Reply("write", (str(path), content))


def read(path):
    return Reply("read", (str(path),))


def call(tool, **arguments):
    return Reply("call", (tool, arguments))


def cut_off(text):
    return Reply("cut_off", (text,))


def answer(value):
    return Reply("answer", (value,))


def fail(fault, seconds=None):
    """For the two limits, `seconds` is the time until they reset."""
    return Reply("fail", (fault, seconds))


def steps(*replies):
    """A script that gives these in order and then repeats the last."""
    return lambda request: replies[min(request.replies, len(replies) - 1)]


def in_order(*replies):
    """Like `steps`, but by the number of requests so far, whatever the conversation holds."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]
