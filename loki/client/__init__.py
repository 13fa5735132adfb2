"""The one door: every operation, typed. The CLI, the HTTP server and Python programs all call it.

Each group of operations is a class in a module of its own.
A method imports what it needs, so that a quick command stays quick.
"""

from loki.client.deciding import Deciding
from loki.client.results import Results
from loki.client.running import Running
from loki.client.setting_up import SettingUp
from loki.client.steering import Steering
from loki.client.visiting import Visiting
from loki.client.watching import Watching

__all__ = ["Client"]


class Client(Running, Steering, Watching, Results, Deciding, Visiting, SettingUp):
    """Drives the sessions of the repository around `cwd`. Every failure is a `LokiError`.

    A `session_id` is an id or a unique prefix; None is the repository's latest session. Where sessions have run side
    by side, a method that changes one or waits for one needs the id.
    """
