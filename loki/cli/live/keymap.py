"""A screen's keys. Each is one row, from which the footer, the help and the manual are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from prompt_toolkit.keys import Keys

from loki.cli.live.dialog import Dialog
from loki.views.live.viewer import Hint

_ALL_THE_WAY = 100_000  # half windows


@dataclass(frozen=True)
class Binding[View: Dialog]:
    actions: dict[str, Callable[[View], None]]
    """What each of its keys does, by the key's name."""
    label: str
    """The keys as the help spells them. The footer shows the part before the first comma."""
    help: str
    hint: str | Callable[[View], str] = ""
    """The word for the footer, if it has one."""
    when: Callable[[View], bool] = lambda view: True
    otherwise: str = ""
    """What the user is told when the condition does not hold."""


def arrows[View: Dialog](step: Callable[[View, int], None]) -> dict[str, Callable[[View], None]]:
    """Return the actions of the keys that move by one row."""
    return {
        Keys.Up: lambda view: step(view, -1),
        Keys.Down: lambda view: step(view, 1),
        "k": lambda view: step(view, -1),
        "j": lambda view: step(view, 1),
    }


def paging[View: Dialog](leap: Callable[[View, int], None]) -> Binding[View]:
    """Return the binding of the keys that move by half windows."""
    actions: dict[str, Callable[[View], None]] = {
        Keys.PageUp: lambda view: leap(view, -1),
        Keys.PageDown: lambda view: leap(view, 1),
        Keys.Home: lambda view: leap(view, -_ALL_THE_WAY),
        Keys.End: lambda view: leap(view, _ALL_THE_WAY),
    }
    return Binding(actions, label="PgUp PgDn", help="Scroll. Home and End go all the way.")


def press[View: Dialog](bindings: Sequence[Binding[View]], view: View, key_name: str) -> None:
    for binding in bindings:
        if key_name not in binding.actions:
            continue
        if binding.when(view):
            view.tell("")  # the last message was about the key before
            binding.actions[key_name](view)
        else:
            view.tell(binding.otherwise)


def hints[View: Dialog](bindings: Sequence[Binding[View]], view: View) -> list[Hint]:
    """Return the footer's keys, without those that would do nothing now."""
    found = []
    for binding in bindings:
        word = binding.hint if isinstance(binding.hint, str) else binding.hint(view)
        if word and binding.when(view):
            found.append(Hint(binding.label.partition(",")[0], word))
    return found


def explanations[View: Dialog](bindings: Sequence[Binding[View]]) -> list[Hint]:
    return [Hint(binding.label, binding.help) for binding in bindings]
