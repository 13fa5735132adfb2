"""What never lands, and which files decide a project's dependencies."""

import os
import shlex
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

# Costly to make again, so they stay in a worktree from task to task.
INSTALLED = (
    *("node_modules", ".venv", "*.egg-info", ".tox", ".nox", ".pnpm-store", "bower_components"),
    *(".mypy_cache", ".gradle", ".turbo", ".parcel-cache", ".next", ".nuxt", ".svelte-kit", ".terraform"),
)
# Python trusts a cached file whose source has the same size and second, so these go before each check.
THROWAWAY = (
    *("__pycache__", "*.pyc", ".pytest_cache", ".ruff_cache", ".hypothesis", ".cache", ".eslintcache"),
    *(".coverage", ".coverage.*", ".nyc_output", "*.tsbuildinfo", ".DS_Store"),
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
_DEPENDENCY_FILES = (
    *_LOCKS,
    *(lock for locks in _LOCKS.values() for lock in locks),
    *("requirements*.txt", "setup.py", "setup.cfg", "environment.y*ml", "pnpm-workspace.yaml"),
    *("pom.xml", "build.gradle*", "*.csproj", "Package.swift", "deno.json"),
)


def named(path: str, patterns: tuple[str, ...]) -> bool:
    name = PurePosixPath(path).name
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_tagged(folder: Path) -> bool:
    """A virtual environment or a build cache, whatever its name."""
    return any(os.path.lexists(folder / tag) for tag in _FOLDER_TAGS)


def is_install(folder: Path) -> bool:
    """Third-party code, as opposed to a build cache."""
    return folder.name in ("node_modules", "bower_components") or os.path.lexists(folder / "pyvenv.cfg")


def is_cache(name: str) -> bool:
    """Of an entry in an install. pnpm, Bun and Prisma keep code in hidden folders."""
    return name.startswith(".") and name not in (".pnpm", ".bun", ".store", ".bin", ".prisma")


def affects_setup(path: str, setup: str) -> bool:
    """A dependency file, or a file that the setup command names."""
    words = {word.strip("'\";").removeprefix("./") for word in setup.split()}
    return path in words or named(path, _DEPENDENCY_FILES) or PurePosixPath(path).match("requirements/*.txt")


def is_lock(path: str) -> bool:
    return any(PurePosixPath(path).name in locks for locks in _LOCKS.values())


def locks_for(manifest: str) -> list[str]:
    """The lock files that may belong to a manifest: beside it or, in a workspace, above it."""
    path = PurePosixPath(manifest)
    return [str(folder / lock) for folder in path.parents for lock in _LOCKS.get(path.name, ())]


def relock_commands(root: Path, changed: list[str]) -> list[str]:
    """Cargo has no install step that would bring its lock file up to date."""
    locks = {lock for path in changed for lock in locks_for(path) if lock.endswith("Cargo.lock")}
    manifests = sorted(lock.removesuffix("lock") + "toml" for lock in locks if (root / lock).is_file())
    return [f"cargo update --workspace --manifest-path={shlex.quote(manifest)}" for manifest in manifests]


def is_compiled(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with open(file, "rb") as opened:
        return opened.read(8).startswith(_COMPILED)
