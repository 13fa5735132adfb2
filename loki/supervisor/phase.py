"""Records a phase's beginning and its end, however that comes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from loki.contract.status import Phase, PhaseStatus, SessionStatus
from loki.core.commands.session import PhaseBegan, PhaseEnded
from loki.store.ledger import Ledger
from loki.supervisor.halt import Halt


@dataclass
class PhaseResult:
    detail: str | None = None


@contextmanager
def phase(ledger: Ledger, which: Phase) -> Iterator[PhaseResult]:
    ledger.apply(PhaseBegan(which))
    result = PhaseResult()
    try:
        yield result
    except BaseException as error:
        with suppress(OSError):  # a full disk must not hide the first error
            ledger.apply(PhaseEnded(which, PhaseStatus.FAILED if _is_failure(error) else PhaseStatus.STOPPED))
        raise
    ledger.apply(PhaseEnded(which, PhaseStatus.COMPLETED, result.detail))


def _is_failure(error: BaseException) -> bool:
    if isinstance(error, Halt):
        return error.ending.status is SessionStatus.FAILED
    return isinstance(error, Exception)
