"""The places outside a project that package managers and build tools must be able to write to.

Each holds only what its tool can fetch or build again. Programs and settings beside them, such as `~/.cargo/bin` and
`~/.m2/settings.xml`, stay closed.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import Template

from loki.sandbox.rules import lies_in


@dataclass(frozen=True)
class _Tool:
    """Paths are separated by spaces. One whose variable is not set is left out."""

    program: str
    folders: str
    files: str = ""


_GRADLE_FOLDERS = ("caches", "wrapper", "daemon", "native", "jdks", "workers", "notifications", ".tmp")
_TOOLS = (
    _Tool("npm", "$HOME/.npm $npm_config_cache $COREPACK_HOME"),
    _Tool("pnpm", "$PNPM_HOME/store $PNPM_HOME/.tools $XDG_STATE_HOME/pnpm"),
    _Tool("yarn", "$HOME/.yarn/berry $YARN_CACHE_FOLDER $YARN_GLOBAL_FOLDER $ROOT_CACHE/yarn"),
    _Tool("bun", "$HOME/.bun/install/cache $BUN_INSTALL_CACHE_DIR"),
    _Tool("python3", "$PIP_CACHE_DIR"),
    _Tool("uv", "$XDG_DATA_HOME/uv/python $UV_CACHE_DIR"),
    _Tool("poetry", "$POETRY_CACHE_DIR"),
    _Tool("pdm", "$XDG_STATE_HOME/pdm $PDM_CACHE_DIR"),
    _Tool(
        "cargo",
        "$CARGO_HOME/registry $CARGO_HOME/git",
        files="$CARGO_HOME/.package-cache $CARGO_HOME/.package-cache-mutate",  # its locks
    ),
    _Tool("go", "$GOPATH/pkg/mod $GOPATH/pkg/sumdb $GOMODCACHE $GOCACHE"),
    _Tool("java", "$HOME/.m2/repository $HOME/.m2/wrapper"),
    _Tool("java", " ".join(f"$GRADLE_USER_HOME/{name}" for name in _GRADLE_FOLDERS)),
    _Tool("dotnet", "$HOME/.nuget/packages $NUGET_PACKAGES $XDG_DATA_HOME/NuGet /tmp/.dotnet"),
    _Tool("dart", "$PUB_CACHE/hosted $PUB_CACHE/hosted-hashes $PUB_CACHE/git $PUB_CACHE/_temp"),
)
_IF_THERE = "$HOME/.cache $HOME/Library/Caches $HOME/.pnpm-store"


def folders(protected: Iterable[Path]) -> list[Path]:
    """The caches, less any that holds something protected or lies in it.

    Nothing inside the fence could create one, so those of the installed programs are created here.
    """
    finder = _Finder(protected)
    found = finder.paths("$XDG_CACHE_HOME")
    _create(found, [])
    found += finder.paths(_IF_THERE)
    for tool in _TOOLS:
        own_folders = finder.paths(tool.folders)
        own_files = finder.paths(tool.files)
        if shutil.which(tool.program):
            _create(own_folders, own_files)
        found += own_folders + own_files
    return [path for path in found if os.path.exists(path)]


def pnpm_store(writable: Sequence[Path]) -> Path | None:
    """pnpm's usual store, if it is among these. Unless it is told, pnpm in a fence starts one in the worktree."""
    store = Path(_variables()["PNPM_HOME"], "store").resolve()
    return store if store in writable else None


class _Finder:
    def __init__(self, protected: Iterable[Path]) -> None:
        home = Path.home().resolve()
        self._variables = _variables()
        self._protected = [home, *(path.resolve() for path in protected)]
        # A protected folder that holds the home folder, as with `LOKI_HOME=~`, must not close every cache.
        self._closed = [path for path in self._protected if not home.is_relative_to(path)]

    def paths(self, patterns: str) -> list[Path]:
        named = [Path(Template(pattern).safe_substitute(self._variables)) for pattern in patterns.split()]
        real = [path.resolve() for path in named if path.is_absolute()]
        return [path for path in real if self._is_allowed(path)]

    def _is_allowed(self, path: Path) -> bool:
        holds_one = any(lies_in(each, [path]) for each in self._protected)
        return not holds_one and not lies_in(path, self._closed)


def _create(new_folders: list[Path], new_files: list[Path]) -> None:
    with suppress(OSError):
        for folder in new_folders:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in new_files:
            if not file.exists():
                file.touch()


def _variables() -> Mapping[str, str]:
    """This process's variables, over the defaults that the programs have."""
    home = Path.home()
    given = {name: value for name, value in os.environ.items() if value}
    data = given.get("XDG_DATA_HOME", f"{home}/.local/share")
    defaults = {
        "HOME": str(home),
        "XDG_CACHE_HOME": f"{home}/.cache",
        "XDG_DATA_HOME": data,
        "XDG_STATE_HOME": f"{home}/.local/state",
        "PNPM_HOME": f"{home}/Library/pnpm" if sys.platform == "darwin" else f"{data}/pnpm",
        "CARGO_HOME": f"{home}/.cargo",
        "GOPATH": f"{home}/go",
        "GRADLE_USER_HOME": f"{home}/.gradle",
        "PUB_CACHE": f"{home}/.pub-cache",
    }
    if os.getuid() == 0:
        defaults["ROOT_CACHE"] = "/usr/local/share/.cache"  # Yarn 1 takes that for root's home
    variables = defaults | given
    variables["GOPATH"] = variables["GOPATH"].split(os.pathsep)[0]
    return variables
