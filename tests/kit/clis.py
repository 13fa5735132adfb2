"""Pinned agent CLIs from npm, installed once into the user's cache folder."""

import fcntl
import os
import shutil
import subprocess
from dataclasses import dataclass, replace

import platformdirs
import pytest


@dataclass(frozen=True)
class Pin:
    package: str
    version: str
    postinstall: str | None = None
    """The package's own install script. npm is told to run none, since its default differs by version."""
    needs_node: bool = False
    oldest: str | None = None
    """The oldest version that the conformance suite runs on. It is at least three months old."""


PINS = {
    "claude": Pin("@anthropic-ai/claude-code", "2.1.358", postinstall="install.cjs", oldest="2.1.288"),
    "codex": Pin("@openai/codex", "0.177.4", needs_node=True, oldest="0.160.0"),
    "gemini": Pin("@google/gemini-cli", "0.72.0", needs_node=True, oldest="0.61.0"),
}
OPENCODE = Pin("opencode-ai", "1.19.5", postinstall="postinstall.mjs", needs_node=True)

# Read on import, before a fixture gives the test another HOME and PATH. Only npm and node get these.
_CACHE = platformdirs.user_cache_path("loki-tests")
_ENV = dict(os.environ)
_NODE, _NPM = shutil.which("node"), shutil.which("npm")
_NPM_FLAGS = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]


def bin_folder(name, version=None):
    """A folder for PATH that holds only this CLI, and node if it needs it. Skips the test without npm."""
    pin = OPENCODE if name == "opencode" else PINS[name]
    if version:
        pin = replace(pin, version=version)
    if not (_NODE and _NPM):
        pytest.skip(f"needs Node and npm, to install {pin.package}")
    root = _CACHE / f"{pin.package.lstrip('@').replace('/', '-')}-{pin.version}"
    root.mkdir(parents=True, exist_ok=True)
    folder = root / "bin"
    with open(root / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / name).exists():
            _install(pin, root / "npm")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            if pin.needs_node:
                (folder / "node").symlink_to(_NODE)
            (folder / name).symlink_to(root / "npm/node_modules/.bin" / name)  # last: it marks success
    return folder


def packages(pinned):
    """A `node_modules` folder with these `NAME@VERSION` packages, and with node among its programs."""
    if not (_NODE and _NPM):
        pytest.skip("needs Node and npm")
    root = _CACHE / "+".join(pinned).replace("/", "-")
    root.mkdir(parents=True, exist_ok=True)
    node = root / "node_modules/.bin/node"
    with open(root / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not node.exists():
            shutil.rmtree(root / "node_modules", ignore_errors=True)  # npm takes half a package for a whole one
            subprocess.run([_NPM, "install", "--prefix", root, *_NPM_FLAGS, *pinned], cwd=root, env=_ENV, check=True)
            node.symlink_to(_NODE)  # last: it marks success
    return root / "node_modules"


def _install(pin, prefix):
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir()
    commands = [[_NPM, "install", "--prefix", prefix, *_NPM_FLAGS, f"{pin.package}@{pin.version}"]]
    if pin.postinstall:
        commands.append([_NODE, prefix / "node_modules" / pin.package / pin.postinstall])
    for command in commands:
        done = subprocess.run(command, cwd=prefix, env=_ENV, capture_output=True, text=True)
        if done.returncode:
            pytest.fail(f"Could not install {pin.package} {pin.version}:\n{done.stdout}{done.stderr}")
