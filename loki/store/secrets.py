"""Keeps secrets out of everything Loki writes: the values of secret-looking variables, and those of copied files."""

import os
import re
from collections.abc import Mapping

from loki.contract.text import clip, plain
from loki.store import secret_values


class Secrets:
    def __init__(self, label: str = "secret") -> None:
        """A node has another `label`, so that its placeholder never turns into the user's value of that name."""
        self._label = label
        self._any_placeholder = re.compile(rf"\[{label}:([\w.-]+)\]")
        self.certain: dict[str, str] = {}
        """The values that must not land, each with its name."""
        self._placeholders: dict[str, str] = {}
        """The placeholder of each value, longest value first."""
        self._values: dict[str, str] = {}
        for name, value in sorted(os.environ.items()):
            for number, part in enumerate(secret_values.in_variable(name, value)):
                if secret_values.is_distinctive(part):
                    self._add(part, name, number)
                    if secret_values.is_certain(name, value, part):
                        self.certain.setdefault(part, name)
        self._sort()

    def learn(self, names: Mapping[str, str]) -> None:
        """Add the secrets of copied files. `names` has a name for each value."""
        for value, name in names.items():
            self.certain.setdefault(value, name)
            self._add(value, re.sub(r"[^\w-]", "_", name), 0)
        self._sort()

    def conceal(self, text: str) -> str:
        """The text as it may be stored: without secrets, and without anything a terminal would obey."""
        return self.mask(plain(text))

    def excerpt(self, text: str, limit: int) -> str:
        """The text concealed and clipped. Secrets go first, so that no cut leaves half of one."""
        return self.conceal(clip(self.mask(text), limit))

    def mask(self, text: str) -> str:
        for value, placeholder in self._placeholders.items():
            if value in text:
                text = text.replace(value, placeholder)
        return text

    def reveal(self, text: str) -> str:
        """What the user wrote, for a command or a prompt. Never use it on an agent's or a check's output."""
        return self._any_placeholder.sub(lambda found: self._values.get(found[0], found[0]), text)

    def unknown(self, text: str) -> str | None:
        """A variable that `text` needs, and that this environment lacks."""
        found = self._any_placeholder.search(self.reveal(text))
        return found[1].partition(".")[0] if found else None

    def _add(self, value: str, name: str, number: int) -> None:
        if value in self._placeholders:
            return
        while self._placeholder(name, number) in self._values:
            number += 1
        self._placeholders[value] = self._placeholder(name, number)
        self._values[self._placeholder(name, number)] = value

    def _sort(self) -> None:
        longest_first = sorted(self._placeholders, key=len, reverse=True)
        self._placeholders = {value: self._placeholders[value] for value in longest_first}

    def _placeholder(self, name: str, number: int) -> str:
        return f"[{self._label}:{name}.{number}]" if number else f"[{self._label}:{name}]"
