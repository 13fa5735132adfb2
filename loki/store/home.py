"""Where things live, and which sessions there are."""

import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from loki.contract.errors import ErrorCode, LokiError
from loki.contract.text import one_line, some


def _folder(kind: str) -> Path:
    if override := os.environ.get("LOKI_HOME"):
        return Path(override).expanduser().resolve()
    import platformdirs  # not with LOKI_HOME, which saves a command some milliseconds

    return Path(getattr(platformdirs, f"user_{kind}_dir")("loki")).resolve()


def state_home() -> Path:
    return _folder("state")


def scanner_rules() -> Path:
    return state_home() / "scanner-rules"


def config_file() -> Path:
    return Path(os.environ.get("LOKI_CONFIG") or _folder("config") / "config.toml")


def private(folder: Path) -> Path:
    """Create a folder, and any above it, that only its owner can read."""
    if not folder.is_dir():
        private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def check_slots() -> Path:
    """The folder of the locks by which sessions share the machine for their checks."""
    return state_home() / "slots"


def crash_log() -> Path:
    """Where tracebacks go."""
    return state_home() / "errors.log"


@dataclass(frozen=True)
class SessionFiles:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def state(self) -> Path:
        return self.folder / "state.json"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def conversation(self) -> Path:
        return self.folder / "conversation.jsonl"

    @property
    def spec(self) -> Path:
        """A copy of the conversation's spec, for agents whose prompt it would not fit."""
        return self.folder / "spec.md"

    @property
    def guidance(self) -> Path:
        """A copy of the user's notes for everyone, for agents whose prompt they would not fit."""
        return self.folder / "guidance.md"

    @property
    def attachments(self) -> Path:
        """The folder of the spec's pictures and other files."""
        return self.folder / "attachments"

    @property
    def events(self) -> Path:
        return self.folder / "events.jsonl"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def worktrees(self) -> Path:
        """Make, node-gyp and many scripts fail in a path with a space, which the state folder has on macOS."""
        beside_the_state = self.folder / "worktrees"
        if " " not in str(self.folder) or os.environ.get("LOKI_HOME") or beside_the_state.exists():
            return beside_the_state
        return (Path.home() / ".local/state/loki/worktrees" / self.id).resolve()

    @property
    def socket(self) -> Path:
        return self.folder.parent.parent.parent / "run" / self.id


@dataclass(frozen=True)
class RepoSessions:
    """One repository's sessions."""

    folder: Path

    @classmethod
    def of(cls, git_dir: Path) -> RepoSessions:
        return cls(state_home() / "repos" / sha256(os.fsencode(git_dir)).hexdigest()[:12])

    @classmethod
    def all(cls) -> list[RepoSessions]:
        return [cls(folder) for folder in sorted(state_home().glob("repos/*"))]

    @property
    def start_lock(self) -> Path:
        """Held while a session is being made, so that of two starts of one spec the second sees the first."""
        return self.folder / "start.lock"

    @property
    def merge_lock(self) -> Path:
        """Held for a merge into the checkout, with its checks, so that the next one builds on it."""
        return self.folder / "merge.lock"

    def sessions(self) -> list[SessionFiles]:
        """The one that was started or resumed last comes first."""
        order = self.folder / "order"
        ran = order.read_text().split() if order.exists() else []
        rank = {name: number for number, name in enumerate(ran)}
        found = [SessionFiles(state.parent) for state in self.folder.glob("*/state.json")]
        return sorted(found, key=lambda files: -rank.get(files.id, -1))

    def new(self) -> SessionFiles:
        return SessionFiles(self.folder / os.urandom(4).hex())

    def make_latest(self, files: SessionFiles) -> None:
        with open(self.folder / "order", "a", opener=owner_only) as order:
            order.write(f"\n{files.id}")

    def latest_began(self) -> float:
        """When the latest session was started or resumed, in seconds since the epoch."""
        order = self.folder / "order"
        return order.stat().st_mtime if order.exists() else 0

    def find(self, prefix: str | None) -> SessionFiles:
        """The latest session, or the one that `prefix` names: here or, failing that, in any repository."""
        here = self.sessions()
        if prefix is None:
            if here:
                return here[0]
            raise LokiError(
                ErrorCode.SESSION_NOT_FOUND,
                "There is no session here yet.",
                "Run `loki start`, or see `loki list --all`.",
            )
        matches = _starting_with(prefix, here) or _starting_with(prefix, all_sessions())
        if len(matches) == 1:
            return matches[0]
        cause = f"`{one_line(prefix, 40)}` matches {some([files.id for files in matches]) or 'no session'}."
        raise LokiError(ErrorCode.SESSION_NOT_FOUND, cause, "Take an id from `loki list --all`.")


def all_sessions() -> list[SessionFiles]:
    """The sessions of every repository."""
    return [files for repository in RepoSessions.all() for files in repository.sessions()]


def _starting_with(prefix: str, sessions: list[SessionFiles]) -> list[SessionFiles]:
    return [files for files in sessions if prefix and files.id.startswith(prefix)]


def owner_only(path: str, flags: int) -> int:
    """An `opener` for files that only their owner can read."""
    return os.open(path, flags, 0o600)
