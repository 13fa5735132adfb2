"""Preparing a machine and a repository."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from loki.client.base import ClientBase

if TYPE_CHECKING:
    from loki.contract.replies import HealthResponse, InitResponse


class SettingUp(ClientBase):
    def health(self, cluster: str | None = None) -> HealthResponse:
        """Probe every provider, git and the fence, at no cost. With a cluster, do so on each of its nodes."""
        from loki.operations import health

        return health.examine(self.cwd, time.monotonic() - self._born, cluster)

    def init(self) -> InitResponse:
        """Write a `loki.toml` and a PRD outline at the top of the checkout, where there is none."""
        from loki.operations import scaffold

        return scaffold.write(self.root)
