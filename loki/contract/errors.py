"""Errors as users and scripts meet them."""

from enum import IntEnum, StrEnum
from typing import Any

from loki.contract.base import Model, absent
from loki.contract.text import plain


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    STATE = 3
    PROVIDER = 4
    LIMIT = 5
    QUESTION = 6
    BUG = 70
    USER = 130


class ErrorCode(StrEnum):
    VALIDATION_ERROR = "VALIDATION_ERROR"
    SESSION_NOT_FOUND = "SESSION_NOT_FOUND"
    TASK_NOT_FOUND = "TASK_NOT_FOUND"
    NOT_FOUND = "NOT_FOUND"
    SESSION_ALREADY_RUNNING = "SESSION_ALREADY_RUNNING"
    CONFLICT = "CONFLICT"
    PROVIDER_NOT_AVAILABLE = "PROVIDER_NOT_AVAILABLE"
    SANDBOX_NOT_AVAILABLE = "SANDBOX_NOT_AVAILABLE"
    CLUSTER_NOT_AVAILABLE = "CLUSTER_NOT_AVAILABLE"
    STATE_UNREADABLE = "STATE_UNREADABLE"
    OPERATION_FAILED = "OPERATION_FAILED"
    UNAUTHORIZED = "UNAUTHORIZED"
    FORBIDDEN = "FORBIDDEN"
    METHOD_NOT_ALLOWED = "METHOD_NOT_ALLOWED"
    BODY_TOO_LARGE = "BODY_TOO_LARGE"
    SERVER_STOPPING = "SERVER_STOPPING"
    INTERNAL_ERROR = "INTERNAL_ERROR"


EXITS = {
    ErrorCode.VALIDATION_ERROR: Exit.USAGE,
    ErrorCode.SESSION_NOT_FOUND: Exit.STATE,
    ErrorCode.TASK_NOT_FOUND: Exit.STATE,
    ErrorCode.NOT_FOUND: Exit.STATE,
    ErrorCode.SESSION_ALREADY_RUNNING: Exit.STATE,
    ErrorCode.CONFLICT: Exit.STATE,
    ErrorCode.PROVIDER_NOT_AVAILABLE: Exit.PROVIDER,
    ErrorCode.SANDBOX_NOT_AVAILABLE: Exit.PROVIDER,
    ErrorCode.CLUSTER_NOT_AVAILABLE: Exit.PROVIDER,
    ErrorCode.STATE_UNREADABLE: Exit.STATE,
    ErrorCode.OPERATION_FAILED: Exit.FAILED,
    ErrorCode.UNAUTHORIZED: Exit.USAGE,
    ErrorCode.FORBIDDEN: Exit.USAGE,
    ErrorCode.METHOD_NOT_ALLOWED: Exit.USAGE,
    ErrorCode.BODY_TOO_LARGE: Exit.USAGE,
    ErrorCode.SERVER_STOPPING: Exit.FAILED,
    ErrorCode.INTERNAL_ERROR: Exit.BUG,
}


class ApiError(Model):
    """Why a request failed."""

    error: str
    code: ErrorCode
    details: dict[str, Any] | None = absent("`nextStep` says what to do about it.")


class LokiError(Exception):
    """An expected failure: one sentence on the cause and one on the next step."""

    def __init__(self, code: ErrorCode, cause: str, next_step: str) -> None:
        super().__init__(f"{cause} {next_step}")
        self.code = code
        self.cause = cause
        self.next_step = next_step

    @property
    def exit_code(self) -> Exit:
        return EXITS[self.code]

    @property
    def error(self) -> ApiError:
        return ApiError(error=plain(str(self)), code=self.code, details={"nextStep": plain(self.next_step)})


def invalid(cause: str, next_step: str) -> LokiError:
    """Make the error for wrong usage, a wrong spec or wrong settings."""
    return LokiError(ErrorCode.VALIDATION_ERROR, cause, next_step)


def conflict(cause: str, next_step: str) -> LokiError:
    """Make the error for a command that the present state does not allow."""
    return LokiError(ErrorCode.CONFLICT, cause, next_step)
