"""A CLI's own folder in the user's home: which parts an agent may write, and which it must not."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class CliFolder:
    """The names in it that end with a slash are folders."""

    path: Path
    state: Iterable[str]
    """What the CLI writes during a turn."""
    login: Iterable[str]
    """The files of a stored subscription login, and their locks."""
    setup: Mapping[str, str]
    """Where settings, hooks and instructions go, each file with a content that has no effect."""
    renews_login: bool
    """Whether the CLI may renew a stored login, which it does by making and renaming files in the folder itself.

    The old token is void by then, so a write that is refused would log the user out.
    """

    def writable(self) -> list[Path]:
        parts = [ensure(self.path, name) for name in self.state]
        return [self.path.resolve()] if self._is_open else parts

    def protected(self) -> list[Path]:
        """What is missing is created first, since a fence can protect only what exists."""
        if not self._is_open:
            return []
        for name, content in self.setup.items():
            ensure(self.path, name, content)
        changing = {name.rstrip("/") for name in (*self.state, *self.login)}
        entries = self.path.resolve().glob("[!.]*")  # hidden entries are locks and half-written files
        return sorted(entry for entry in entries if entry.name not in changing)

    @property
    def _is_open(self) -> bool:
        holds_home = Path.home().resolve().is_relative_to(self.path.resolve())
        return self.renews_login and not holds_home


def ensure(folder: Path, name: str, content: str = "") -> Path:
    """The real path of a file or folder in `folder`, which is created if it is missing."""
    path = folder / name
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir(mode=0o700, exist_ok=True)
        else:
            with path.open("x") as file:
                file.write(content)
    return path.resolve()
