"""Every way in which a run can end."""

from loki.contract.errors import Exit


class Halt(Exception):
    """Ends the run with its true reason. A `gentle` one lets finished work land first."""

    def __init__(self, exit_code: Exit, reason: str, next_step: str | None, gentle: bool = False) -> None:
        super().__init__(reason)
        self.exit_code, self.reason, self.next_step, self.gentle = exit_code, reason, next_step, gentle

    @property
    def failed(self) -> bool:
        return self.exit_code in (Exit.FAILED, Exit.BUG)


RESUME = "Run `loki resume` to go on."


def failure(reason: str, next_step: str) -> Halt:
    return Halt(Exit.FAILED, reason, next_step)
