"""What Claude Code's errors mean."""

from datetime import datetime

from loki.providers.base import Failure, FailureKind

LOG_IN = "Log in with `claude auth login`, or set a valid ANTHROPIC_API_KEY."
MEND_HELPER = (
    "Run your `apiKeyHelper` by hand to see what it prints. If it works there, and comes from a repository's or a "
    "company's settings, add the folders that it needs to `[sandbox] writable` in your config.toml."
)
FORCED_SANDBOX = Failure(
    FailureKind.UNAVAILABLE,
    "Your company's settings switch on Claude Code's own sandbox, which Loki does not run inside its fence.",
    "Pass `--no-sandbox`, so that Claude Code's sandbox is the only one.",
)
EXTRA_USAGE = (
    "The limit of your Claude subscription is reached, and further requests would be paid for as extra usage. "
    "`[agents] extra_usage = true` allows that."
)
_FIXES = {
    "billing_error": "Add credit to the account, or change to another with `claude auth login`.",
    "model_not_found": "Name a model that your account can use, such as `--model sonnet`.",
}


def classify(error: str, status: int, message: str, login_fix: str, resets_at: datetime | None) -> Failure:
    """`error` is the CLI's name for the failure of a request, and `status` the HTTP status or 0."""
    if error == "max_output_tokens":
        return Failure(FailureKind.OTHER, f"The reply was cut off at the model's output limit. {message}")
    if error in _FIXES:
        return Failure(FailureKind.UNAVAILABLE, message, _FIXES[error])
    if error == "authentication_failed" or status in (401, 403):
        return Failure(FailureKind.UNAVAILABLE, message, login_fix)
    if error == "rate_limit" or status == 429:
        return Failure(FailureKind.LIMIT, message, resets_at=resets_at)
    if error in ("server_error", "overloaded") or status >= 500:
        return Failure(FailureKind.TRANSIENT, message)
    return Failure(FailureKind.OTHER, message)
