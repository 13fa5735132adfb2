"""What the user is shown instead of a traceback."""

import time
import traceback
from contextlib import suppress

from loki import __version__
from loki.contract.errors import ErrorCode, LokiError
from loki.store.home import crash_log, owner_only, private
from loki.store.secrets import Secrets


def as_user_error(error: BaseException) -> LokiError:
    """Anything but a `LokiError` or a refusal of the system is a bug, and goes to the crash log."""
    if isinstance(error, LokiError):
        return error
    if isinstance(error, OSError):
        where = f" ({error.filename})" if error.filename else ""
        cause = f"A file could not be read or written: {error.strerror or error}{where}."
        return LokiError(ErrorCode.OPERATION_FAILED, cause, "Check the disk space and the permissions, and try again.")
    path, details = crash_log(), "".join(traceback.format_exception(error))
    with suppress(OSError), open(private(path.parent) / path.name, "a", encoding="utf-8", opener=owner_only) as log:
        log.write(Secrets().conceal(f"{time.ctime()} loki {__version__}\n{details}\n"))
    cause = f"Loki has hit a bug: {type(error).__name__}."
    return LokiError(ErrorCode.INTERNAL_ERROR, cause, f"Please report it with {path}.")
