"""What Codex's errors mean."""

import re
from datetime import datetime

from loki.providers.base import Failure, FailureKind
from loki.providers.wire import Json, count, moment_after, pick

LOG_IN = "Log in with `codex login`, or run `codex logout` and set a valid OPENAI_API_KEY."
EXTRA_USAGE = (
    "The limit of your ChatGPT subscription is reached, and further requests would be paid for with credits. "
    "`[agents] extra_usage = true` allows that."
)
_NO_CREDIT = ("Quota exceeded", "To use Codex with", "Your workspace is out of credits", "You hit your spend cap")
_PAY = "Add credit or raise the account's spend limit, or change to another with `codex login`."
_MODEL = "Name a model that your account can use with `--model`, or in Codex's config.toml."
_TRANSIENT = re.compile(r"serverOverloaded|internalServerError|\w+(Unavailable|ConnectionFailed|Disconnected|Attempts)")


def cause(error: Json) -> tuple[str, int]:
    """The code of an error, and its HTTP status or 0. `codexErrorInfo` is a string, or an object with one key."""
    for code, details in pick(dict, error, "codexErrorInfo").items():
        return code, count(details, "httpStatusCode")
    return pick(str, error, "codexErrorInfo"), 0


def classify(error: Json, resets_at: datetime | None) -> Failure:
    """`resets_at` is when the account's limits reset, if Codex has said that they are used up."""
    code, status = cause(error)
    message = pick(str, error, "additionalDetails") or pick(str, error, "message") or "Codex failed."
    if code == "unauthorized" or status in (401, 403):
        return Failure(FailureKind.UNAVAILABLE, message, LOG_IN)
    if message.startswith("Missing environment variable"):
        return Failure(FailureKind.UNAVAILABLE, message, "Set that variable.")
    # An empty account has the same code as a usage limit, but it will not reset.
    if code.endswith("SpendLimitExceeded") or status == 402 or message.startswith(_NO_CREDIT):
        return Failure(FailureKind.UNAVAILABLE, message, _PAY)
    if code == "modelNotFound" or status == 404 or "model is not supported" in message:
        return Failure(FailureKind.UNAVAILABLE, message, _MODEL)
    if code.endswith("LimitExceeded") or status == 429 or message.startswith("rate limit exceeded"):
        return Failure(FailureKind.LIMIT, message, resets_at=moment_after("try again in", message) or resets_at)
    if code == "contextWindowExceeded" or "context_length_exceeded" in message:  # the second in older versions
        return Failure(FailureKind.CONTEXT, message)
    if "max_output_tokens" in message:  # Codex words it as a lost connection, but waiting would not help
        return Failure(FailureKind.OTHER, "The reply was cut off at the model's output limit.")
    if _TRANSIENT.fullmatch(code) or message.startswith("stream disconnected"):
        return Failure(FailureKind.TRANSIENT, message)
    return Failure(FailureKind.OTHER, message)
