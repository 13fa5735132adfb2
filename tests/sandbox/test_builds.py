"""Real package managers fetch, cache and build inside each fence. The packages are local, so no registry is needed."""

import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path
from unittest import mock

import pytest

from loki.workspace.confinement import Purpose
from tests.kit import clis
from tests.sandbox.rig import write

pytestmark = pytest.mark.slow

# These are read on import, before a fixture gives the test another HOME and PATH.
PROGRAMS = {name: shutil.which(name) for name in ("node", "npm", "uv", "go", "cargo", "rustc")}
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
PNPM = clis.Pin("pnpm", "10.34.11", needs_node=True)


@pytest.fixture(autouse=True)
def logins(project):
    """The tools look for these, and must cope where they cannot be read."""
    files = {
        ".netrc": "machine forge.example login me password secret\n",
        ".npmrc": "//registry.npmjs.org/:_authToken=secret\nupdate-notifier=false\n",
        ".cargo/credentials.toml": '[registry]\ntoken = "secret"\n',
        ".git-credentials": "https://me:secret@forge.example\n",
    }
    write(project.home, files)


def provide(project, *names):
    for name in names:
        (project.bin / name).symlink_to(PROGRAMS[name] or pytest.skip(f"needs {name}"))


@pytest.fixture
def wheel(project):
    with zipfile.ZipFile(project.folder / "dep-1-py3-none-any.whl", "w") as archive:
        archive.writestr("dep.py", "")
        archive.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        archive.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("dep-1.dist-info/RECORD", "")
    return archive.filename


@pytest.mark.parametrize("manager", ["npm", "pnpm"])
def test_node(rig, manager):
    project = rig.project
    provide(project, "node", "npm")
    if manager == "pnpm":
        with mock.patch.dict(clis.PINS, pnpm=PNPM):
            (project.bin / "pnpm").symlink_to(clis.bin_folder("pnpm") / "pnpm")
    write(project.scratch / "package", {"package.json": '{"name": "dep", "version": "1.0.0"}', "index.js": ""})
    with tarfile.open(project.scratch / "dep.tgz", "w:gz") as archive:
        archive.add(project.scratch / "package", "package")
    write(rig.place().path, {"package.json": json.dumps({"scripts": {"test": "node -e \"require('dep')\""}})})
    rig.output(f"{manager} install --offline", Purpose.SETUP)
    rig.output(f"{manager} add --offline {project.scratch}/dep.tgz")
    rig.output(f"rm -r node_modules; {manager} install --offline; {manager} test", Purpose.CHECK)
    store = ".npm/_cacache" if manager == "npm" else "**/pnpm/store/v10/files"
    assert any(project.home.glob(f"{store}/*"))
    assert not (rig.place().path / ".pnpm-store").exists()


def test_pip(rig, wheel):
    rig.output("python -m venv .venv", Purpose.SETUP)
    rig.output(f"pip install --no-index --disable-pip-version-check {wheel}")
    rig.output("python -c 'import dep'", Purpose.CHECK)


def test_uv(rig, wheel):
    provide(rig.project, "uv")
    rig.project.setenv(UV_OFFLINE="1")
    write(rig.place().path, {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'})
    rig.output("uv sync", Purpose.SETUP)
    rig.output(f"uv add {wheel}")
    rig.output("uv run python -c 'import dep'", Purpose.CHECK)
    assert any((rig.project.home / ".cache/uv").iterdir())


def test_go(rig):
    project = rig.project
    provide(project, "go")
    versions = project.scratch / "proxy/example.com/dep/@v"
    write(
        versions, {"list": "v1.0.0\n", "v1.0.0.info": '{"Version": "v1.0.0"}', "v1.0.0.mod": "module example.com/dep"}
    )
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/dep@v1.0.0/dep.go", "package dep\nconst Answer = 42\n")
    project.setenv(GOPROXY=f"file://{project.scratch}/proxy", GOSUMDB="off", GOFLAGS="-modcacherw", CGO_ENABLED="0")
    main = 'package main\nimport "example.com/dep"\nfunc main() { println(dep.Answer) }\n'
    write(rig.place().path, {"go.mod": "module app\ngo 1.18\n", "main.go": main})
    rig.output("go get example.com/dep@v1.0.0")
    assert rig.output("go run .", Purpose.CHECK) == "42"
    assert (project.home / "go/pkg/mod/example.com").is_dir()


def test_cargo(rig):
    project = rig.project
    provide(project, "cargo", "rustc")
    project.setenv(RUSTUP_HOME=RUSTUP_HOME)
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2018"\n'
    project.commit({"Cargo.toml": package.format("dep"), "src/lib.rs": "pub const ANSWER: u8 = 42;"})
    manifest = package.format("app") + f'[dependencies]\ndep = {{ git = "file://{project.root}" }}\n'
    write(rig.place().path, {"Cargo.toml": manifest, "src/main.rs": 'fn main() { print!("{}", dep::ANSWER) }'})
    rig.output("cargo fetch")
    assert rig.output("cargo run -q", Purpose.CHECK) == "42"
    assert (project.home / ".cargo/git/db").is_dir()
