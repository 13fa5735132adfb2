"""How any part of the supervisor ends the run."""

from loki.core.life import Cause, Ending, cause_of
from loki.store.failures import as_user_error


class Halt(Exception):
    """Ends the run with its true reason. A `gentle` one lets finished work land first."""

    def __init__(self, ending: Ending, gentle: bool = False) -> None:
        super().__init__(ending.reason)
        self.ending = ending
        self.gentle = gentle


def failure(reason: str, advice: str) -> Halt:
    return Halt(Ending(Cause.FAILED, reason, advice))


def ending_for(error: BaseException) -> Ending:
    if isinstance(error, Halt):
        return error.ending
    shown = as_user_error(error)
    advice = shown.next_step.replace("try again", "run `loki resume`")
    return Ending(cause_of(shown.exit_code), shown.cause, advice)
