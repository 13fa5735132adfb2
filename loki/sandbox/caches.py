"""The folders outside a project that package managers and build tools must be able to write to."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from string import Template

# A program, and its folders. One whose variable is not set is left out.
_FOLDERS = {
    "npm": "$HOME/.npm $npm_config_cache $COREPACK_HOME",
    "pnpm": "$PNPM_HOME/store $PNPM_HOME/.tools $XDG_STATE_HOME/pnpm",
    "yarn": "$HOME/.yarn/berry $YARN_CACHE_FOLDER $YARN_GLOBAL_FOLDER $ROOT_CACHE/yarn",
    "bun": "$HOME/.bun/install/cache $BUN_INSTALL_CACHE_DIR",
    "python3": "$PIP_CACHE_DIR",
    "uv": "$XDG_DATA_HOME/uv/python $UV_CACHE_DIR",
    "poetry": "$POETRY_CACHE_DIR",
    "pdm": "$XDG_STATE_HOME/pdm $PDM_CACHE_DIR",
    "cargo": "$CARGO_HOME",
    "go": "$GOPATH/pkg/mod $GOPATH/pkg/sumdb $GOMODCACHE $GOCACHE",
    "java": "$HOME/.m2 $GRADLE_USER_HOME",
    "dotnet": "$HOME/.nuget $NUGET_PACKAGES",
    "dart": "$PUB_CACHE",
}
_IF_THERE = "$HOME/.cache $HOME/Library/Caches $HOME/.pnpm-store"


def folders(is_allowed: Callable[[Path], bool]) -> list[Path]:
    """Nothing inside the fence could create one, so those of the installed programs are created here."""
    variables = _variables()

    def named(patterns: str) -> list[Path]:
        paths = (Path(Template(pattern).safe_substitute(variables)) for pattern in patterns.split())
        return [*filter(is_allowed, (path.resolve() for path in paths if path.is_absolute()))]

    found = [*map(_created, named("$XDG_CACHE_HOME")), *named(_IF_THERE)]
    for program, patterns in _FOLDERS.items():
        for path in named(patterns):
            found.append(path if os.path.exists(path) or not shutil.which(program) else _created(path))
    return found


def _created(path: Path) -> Path:
    with suppress(OSError):
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def _variables() -> dict[str, str]:
    """With the defaults that the programs have."""
    home, given = Path.home(), {name: value for name, value in os.environ.items() if value}
    data = given.get("XDG_DATA_HOME", f"{home}/.local/share")
    usual = {
        "HOME": str(home),
        "XDG_CACHE_HOME": f"{home}/.cache",
        "XDG_DATA_HOME": data,
        "XDG_STATE_HOME": f"{home}/.local/state",
        "PNPM_HOME": f"{home}/Library/pnpm" if sys.platform == "darwin" else f"{data}/pnpm",
        "CARGO_HOME": f"{home}/.cargo",
        "GRADLE_USER_HOME": f"{home}/.gradle",
        "PUB_CACHE": f"{home}/.pub-cache",
        **({"ROOT_CACHE": "/usr/local/share/.cache"} if os.getuid() == 0 else {}),  # Yarn 1 takes that for root's home
    }
    return usual | given | {"GOPATH": given.get("GOPATH", f"{home}/go").split(os.pathsep)[0]}
