"""What never lands, and which files decide a project's dependencies."""

import os
import re
import shlex
from fnmatch import fnmatchcase, translate
from itertools import chain
from pathlib import Path, PurePosixPath

from loki.workspace.content import mapped

# These are costly to make again, so they stay in a worktree from task to task.
INSTALLED = (
    "node_modules",
    ".venv",
    "*.egg-info",
    ".tox",
    ".nox",
    ".pnpm-store",
    "bower_components",
    ".mypy_cache",
    ".gradle",
    ".turbo",
    ".parcel-cache",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".terraform",
)
# Python trusts a cached file whose source has the same size and second, so these go before each check.
THROWAWAY = (
    "__pycache__",
    "*.pyc",
    ".pytest_cache",
    ".ruff_cache",
    ".hypothesis",
    ".cache",
    ".eslintcache",
    ".coverage",
    ".coverage.*",
    ".nyc_output",
    "*.tsbuildinfo",
    ".DS_Store",
)
_FOLDER_TAGS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")

_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<arch>")  # Linux, macOS, Java, libraries

_LOCKS = {
    "package.json": (
        "package-lock.json",
        "npm-shrinkwrap.json",
        "yarn.lock",
        "pnpm-lock.yaml",
        "bun.lock",
        "bun.lockb",
    ),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"),
    "Pipfile": ("Pipfile.lock",),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum",),
    "Gemfile": ("Gemfile.lock",),
    "composer.json": ("composer.lock",),
    "mix.exs": ("mix.lock",),
    "pubspec.yaml": ("pubspec.lock",),
}
# Each brings a lock file in line with its manifests, and keeps the versions that still fit.
_LOCK_COMMANDS = {
    "package-lock.json": "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    "pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "yarn.lock": "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
    "bun.lock": "bun install --lockfile-only",
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock --no-update || poetry lock",  # Poetry 2 has made the option its default, and dropped it
    "pdm.lock": "pdm lock --update-reuse",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
}
_LOCK_NAMES = tuple(chain.from_iterable(_LOCKS.values()))
_DEPENDENCY_FILES = (
    *_LOCKS,
    *_LOCK_NAMES,
    "requirements*.txt",
    "setup.py",
    "setup.cfg",
    "environment.y*ml",
    "pnpm-workspace.yaml",
    "pom.xml",
    "build.gradle*",
    "*.csproj",
    "Package.swift",
    "deno.json",
)
_DEPENDENCY_NAME = re.compile("|".join(map(translate, _DEPENDENCY_FILES)))


def named(path: str, patterns: tuple[str, ...]) -> bool:
    """Tell whether the last part of a path matches any of the patterns."""
    name = PurePosixPath(path).name
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_tagged(folder: Path) -> bool:
    """Tell whether a folder is a virtual environment or a build cache, whatever its name."""
    return any(os.path.lexists(folder / tag) for tag in _FOLDER_TAGS)


def is_install(folder: Path) -> bool:
    """Tell whether a folder holds third-party code, as opposed to a build cache."""
    return folder.name in ("node_modules", "bower_components") or os.path.lexists(folder / "pyvenv.cfg")


def is_cache(name: str) -> bool:
    """Tell whether an entry in an install is a cache. pnpm, Bun and Prisma keep code in hidden folders."""
    return name.startswith(".") and name not in (".pnpm", ".bun", ".store", ".bin", ".prisma")


def affects_setup(path: str, setup: str) -> bool:
    """Tell whether a path is a dependency file, or a file that the setup command names."""
    words = {word.strip("'\";").removeprefix("./") for word in setup.split()}
    return path in words or is_dependency_file(path)


def is_dependency_file(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return bool(_DEPENDENCY_NAME.match(name)) or (folder.rpartition("/")[2] == "requirements" and name.endswith(".txt"))


def is_lock(path: str) -> bool:
    return PurePosixPath(path).name in _LOCK_NAMES


def locks_for(manifest: str) -> list[str]:
    """Return the lock files that may belong to a manifest: beside it or, in a workspace, above it."""
    path = PurePosixPath(manifest)
    locks = []
    for name in _LOCKS.get(path.name, ()):
        locks += [str(folder / name) for folder in path.parents]
    return locks


def locks_for_any(changed: list[str]) -> list[str]:
    """Return the lock files that may belong to any manifest among these paths."""
    return sorted(set(chain.from_iterable(map(locks_for, changed))))


def relock_commands(root: Path, changed: list[str]) -> list[str]:
    """Return the commands that update Cargo's lock files, since it has no install step that would."""
    locks = [lock for lock in locks_for_any(changed) if lock.endswith("Cargo.lock") and (root / lock).is_file()]
    manifests = [lock.removesuffix("lock") + "toml" for lock in locks]
    return [f"cargo update --workspace --manifest-path={shlex.quote(manifest)}" for manifest in manifests]


def lock_command(lock: str) -> str | None:
    """Return the command that renews a lock file, from the top of the project."""
    path = PurePosixPath(lock)
    command = _LOCK_COMMANDS.get(path.name)
    if not command or not path.parent.name:
        return command
    return f"cd {shlex.quote(f'./{path.parent}')} && ({command})"


def is_compiled(file: Path) -> bool:
    with mapped(file) as content:
        return content[:8].startswith(_COMPILED)
