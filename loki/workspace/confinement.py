"""Decides what a process in a worktree gets: its variables, its slot, and what the fence lets it reach."""

import os
import threading
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import Path
from string import Template
from typing import Protocol

from loki.contract.settings import Settings
from loki.contract.text import some
from loki.providers.logins import is_address
from loki.repository.repo import Repo
from loki.sandbox import caches, credentials, fence, slots
from loki.sandbox.rules import Access, Rules, lies_in
from loki.sandbox.spawning import SpawnSpec
from loki.store.home import config_file, private, state_home
from loki.workspace import logins, slot_files
from loki.workspace.environment import Environment
from loki.workspace.pool import DEPLOYMENT


class Purpose(Enum):
    WORKER = auto()
    """An agent, in any role."""
    SETUP = auto()
    """`setup` or `teardown`, which may use the logins for private packages."""
    CHECK = auto()


class Place(Protocol):
    """A worktree, as far as its processes are concerned."""

    name: str
    path: Path
    private: Path
    """A writable folder beside the worktree, which lasts as long as the worktree does."""


class Confinement:
    """One for each run. Its methods use the disk, so call them off the event loop."""

    def __init__(self, session_id: str, repo: Repo, settings: Settings, temp: Path) -> None:
        """Raises `LokiError` if the fence is wanted and none works."""
        self.fence = fence.choose(settings.sandbox.fence) if settings.sandbox.enabled else None
        self.environment = Environment(repo.root)
        self._session_id = session_id
        self._settings = settings
        self._temp = temp
        self._git = logins.GitLogins(repo.root)
        self._package_variables = logins.variables_in_package_settings(repo.root)
        self._npm_settings = logins.npm_settings()
        self._docker_settings = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json"
        self._hidden = [*credentials.hidden_paths(), self._docker_settings]
        self._allowed = Access(
            variables=settings.sandbox.env,
            readable=[Path(path).expanduser() for path in settings.sandbox.readable],
            writable=[Path(path).expanduser() for path in settings.sandbox.writable],
        )
        self._own = [repo.root, repo.git_dir, state_home(), config_file()]
        self._caches = caches.folders(self._own) if self.fence else []
        self._pnpm_store = caches.pnpm_store(self._caches)
        self._slots: dict[str, slots.Slot] = {}
        self._taking_a_slot = threading.Lock()
        self.withheld_hint = self._describe_withheld()
        """Lines to add to the report of a command that has failed on the base, if anything is kept from it."""

    def spec(self, place: Place, purpose: Purpose, needs: Access | None = None) -> SpawnSpec:
        """`needs` is what this process gets beyond the default."""
        needs = needs or Access()
        access = self._allowed + needs
        if purpose is Purpose.SETUP:
            access += credentials.package_access(self._package_variables)
            access += Access(readable=[self._docker_settings, *filter(None, [self._npm_settings])])
        env = self._without_credentials(place, access)
        env |= self._without_logins(env, place, access)
        env |= self._own_variables(place, purpose)
        env |= self._directions(place)
        for name, value in self._settings.env.items():
            if not _would_change_a_login(name, purpose, needs):
                env[name] = Template(value).safe_substitute(env)
        return SpawnSpec(place.path, env, fence=self.fence, rules=self._rules(place, access))

    def unconfined(self, place: Place) -> SpawnSpec:
        """For a command of the user's own, such as a deployment: no fence, all credentials, and no slot."""
        env = self.environment.within(place.path, private(place.private))
        return SpawnSpec(place.path, env | {"LOKI_SESSION_ID": self._session_id})

    def temp_for(self, name: str) -> Path:
        return private(self._temp / name)

    def slot(self, name: str, preferred: int | None = None) -> int:
        """The number of that worktree's slot, which it keeps until `close`."""
        return self._slot(name, preferred).number

    def close(self) -> None:
        for slot in self._slots.values():
            slot.release()
        self._slots.clear()

    def _describe_withheld(self) -> str:
        names = credentials.withheld(os.environ, [*self._allowed.variables, *self._settings.env])
        hint = ""
        if names:
            hint += f"\nThese variables are withheld: {some(names, 20)}."
            hint += " Give each worktree its own in `[env]`, or list them under `[sandbox] env` in your config.toml."
        rules = Rules(writable=self._allowed.writable, hidden=self._hidden, readable=self._allowed.readable)
        paths = [str(path).replace(str(Path.home()), "~", 1) for path in rules.resolved().hidden]
        if paths and self.fence:
            hint += f"\nThese cannot be read unless you list them under `[sandbox] readable`: {some(paths, 20)}."
        return hint

    def _slot(self, name: str, preferred: int | None = None) -> slots.Slot:
        """A deployment takes a high one, out of the way of other users, who cannot see that it keeps its slot."""
        with self._taking_a_slot:
            if name not in self._slots:
                wishes = [preferred] if preferred else []
                kept = slot_files.kept_by_deployments()
                self._slots[name] = slots.take(wishes, kept, highest=name.startswith(DEPLOYMENT))
            return self._slots[name]

    def _rules(self, place: Place, access: Access) -> Rules:
        writable = [*self._caches, self.temp_for(place.name), *access.writable, place.path, private(place.private)]
        return Rules(
            writable=writable,
            protected=access.protected,
            hidden=self._hidden,
            readable=access.readable,
            visible=[*self._own, *access.visible],
            tmp=self.temp_for(f"{place.name}.tmp"),
        )

    def _without_credentials(self, place: Place, access: Access) -> dict[str, str]:
        env = self.environment.within(place.path, private(place.private))
        for name in credentials.withheld(env, access.variables):
            if name in self._package_variables:
                env[name] = ""  # Yarn runs no command at all while its settings name a variable that is not set
            else:
                del env[name]
        return env

    def _without_logins(self, env: dict[str, str], place: Place, access: Access) -> dict[str, str]:
        """A tool keeps its login where the file that usually holds it is let through."""
        let_through = [*access.readable, *access.writable]
        variables = self._git.variables(env, with_helpers=lies_in(Path.home() / ".git-credentials", let_through))
        temp = self.temp_for(place.name)
        if self._npm_settings and not lies_in(self._npm_settings, let_through):
            variables |= logins.npm_without_login(self._npm_settings, temp)
        if os.path.exists(self._docker_settings) and not lies_in(self._docker_settings, let_through):
            variables |= logins.docker_without_login(self._docker_settings, temp)
        return variables

    def _own_variables(self, place: Place, purpose: Purpose) -> dict[str, str]:
        slot = self._slot(place.name)
        variables = {
            "LOKI_SESSION_ID": self._session_id,
            "TMPDIR": str(self.temp_for(place.name)),
            "LOKI_SLOT": str(slot.number),
            "PORT": str(slot.port),
            "COMPOSE_PROJECT_NAME": f"loki-{self._session_id}-{place.name}",
        }
        if purpose is Purpose.CHECK:  # not for setup, where it would forbid pnpm and Yarn to update a lock file
            variables["CI"] = "1"
        return variables

    def _directions(self, place: Place) -> dict[str, str]:
        """Variables for the tools that would not find their way inside the fence."""
        variables = {}
        if self.fence and not self.fence.replaces_tmp:  # Java does not read TMPDIR
            inherited = os.environ.get("JAVA_TOOL_OPTIONS", "")
            variables["JAVA_TOOL_OPTIONS"] = f'-Djava.io.tmpdir="{self.temp_for(place.name)}" {inherited}'.strip()
        if (place.path / "nx.json").exists():  # Nx does not read TMPDIR, and a worktree's path is too long for a socket
            variables["NX_SOCKET_DIR"] = str(self.temp_for(place.name) / "nx")
            variables["NX_SKIP_NATIVE_FILE_CACHE"] = "true"  # its refused copy would pass for the cause of a failure
        uses_npm = (place.path / "package-lock.json").exists() and not (place.path / "pnpm-lock.yaml").exists()
        if self._pnpm_store and not uses_npm:  # npm would warn of the name that pnpm 10 reads
            for name in ("npm_config_store_dir", "pnpm_config_store_dir"):
                variables[name] = os.environ.get(name, str(self._pnpm_store))
        return variables


def _would_change_a_login(variable: str, purpose: Purpose, needs: Access) -> bool:
    """A dummy key or a mock's address that is meant for the project's tests must not reach the agent's own CLI."""
    if purpose is not Purpose.WORKER:
        return False
    return is_address(variable) or any(fnmatchcase(variable, pattern) for pattern in needs.variables)
