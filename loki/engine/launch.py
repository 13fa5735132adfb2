"""The order that a new supervisor gets on its stdin."""

from pathlib import Path
from typing import Any

from pydantic import Field

from loki.contract.base import Model
from loki.contract.plan import Reading
from loki.contract.requests import LocalOptions
from loki.store.state import Source


class Launch(Model):
    root: Path
    git_dir: Path
    session: Path | None = None
    """The folder of the session to go on with; None starts one."""
    options: LocalOptions
    flags: dict[str, Any]
    """The settings among the options."""
    prd_path: str | None = None
    reading: Reading | None = None
    source: Source | None = None
    request: str | None = None
    plan_only: bool = False
    notices: list[str] = Field(default_factory=list)

    @property
    def follows_up(self) -> bool:
        """Whether it brings new work to an existing session."""
        return bool(self.session and (self.request or self.reading))
