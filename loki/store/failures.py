"""What the user is shown instead of a traceback."""

import errno
import os
import time
import traceback
from contextlib import suppress

from loki import __version__
from loki.contract.errors import ErrorCode, LokiError
from loki.store.home import crash_log, owner_only, private
from loki.store.secrets import Secrets

_DISK = ("A file could not be read or written", "Check the disk space, and try again.")
_FILE = ("A file could not be used", "Check the file and its permissions, and try again.")
_DESCRIPTORS = ("Too many files are open", "Raise `ulimit -n` or lower `--jobs`, and try again.")
_PROCESSES = ("No further process could be started", "Raise `ulimit -u` or lower `--jobs`, and try again.")
_MEMORY = ("The machine is out of memory", "Lower `--jobs` or free some, and try again.")

# What the machine as a whole has run out of, with the cause and the next step for each.
_SHORTAGES = {
    errno.ENOSPC: _DISK,
    errno.EDQUOT: _DISK,
    errno.EFBIG: _DISK,
    errno.EROFS: _DISK,
    errno.EIO: _DISK,
    errno.EMFILE: _DESCRIPTORS,
    errno.ENFILE: _DESCRIPTORS,
    errno.EAGAIN: _PROCESSES,
    errno.ENOMEM: _MEMORY,
}
_NO_THREAD = "can't start new thread"  # how Python reports EAGAIN for a thread


def as_user_error(error: BaseException) -> LokiError:
    """Anything but a `LokiError` goes to the crash log. What the system has not refused is a bug."""
    if isinstance(error, LokiError):
        return error
    _log(error)
    if isinstance(error, RuntimeError) and str(error) == _NO_THREAD:
        error = OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
    if not isinstance(error, OSError):
        cause = f"Loki has hit a bug: {type(error).__name__}."
        return LokiError(ErrorCode.INTERNAL_ERROR, cause, f"Please report it with {crash_log()}.")
    unknown = ("The system has refused a step", f"See {crash_log()}, and try again.")
    what, next_step = _SHORTAGES.get(error.errno or 0, _FILE if error.filename else unknown)
    where = f" ({error.filename})" if error.filename else ""
    return LokiError(ErrorCode.OPERATION_FAILED, f"{what}: {error.strerror or error}{where}.", next_step)


def is_shortage(error: BaseException) -> bool:
    """Whether the machine has run out of something, be it Loki or git that says so. That is no task's fault."""
    signs = [_NO_THREAD, *map(os.strerror, _SHORTAGES)]
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def _log(error: BaseException) -> None:
    path = crash_log()
    details = "".join(traceback.format_exception(error))
    with suppress(OSError), open(private(path.parent) / path.name, "a", encoding="utf-8", opener=owner_only) as log:
        log.write(Secrets().conceal(f"{time.ctime()} loki {__version__}\n{details}\n"))
