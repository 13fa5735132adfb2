"""Loki as users install it: from a wheel or a git URL, with nothing but what the package declares."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from tests.mcp.test_tools import command, talk
from tests.server.rig import Server

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
# These are read on import, before a fixture gives the test another HOME and PATH.
UV = shutil.which("uv")
PACKAGE_SETTINGS = {
    "PIP_CACHE_DIR": str(platformdirs.user_cache_path("loki-tests") / "pip"),
    "UV_CACHE_DIR": str(platformdirs.user_cache_path("loki-tests") / "uv"),
    **{name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_", "SSL_CERT_"))},
}


def run(project, *words):
    """Run an installer, which alone gets the settings of the package index."""
    env = project.env | PACKAGE_SETTINGS
    done = subprocess.run(words, cwd=project.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(params=["wheel", "git"])
def source(request, project):
    """The URL of this code. It is built from a repository of its own, so that no ignored file can fill a gap."""
    (project.bin / "uv").symlink_to(UV or pytest.skip("needs uv"))
    copy = project.folder / "source"
    shutil.copytree(ROOT / "loki", copy / "loki")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    for words in ("init -q", "add .", "commit -qm Loki"):
        project.git(*words.split(), cwd=copy)
    if request.param == "git":
        return f"git+{copy.as_uri()}"
    run(project, "uv", "build", "--python", sys.executable, "--out-dir", "dist", copy)
    return next(project.folder.glob("dist/*.whl")).as_uri()


def install_with_pip(project, requirement):
    venv = project.folder / "venv"
    run(project, sys.executable, "-m", "venv", venv)
    run(project, venv / "bin/pip", "install", requirement)
    project.program = [str(venv / "bin/loki")]


def install_as_a_tool(project, requirement):
    run(project, "uv", "tool", "install", "--compile-bytecode", "--python", sys.executable, requirement)
    project.program = [str(project.home / ".local/bin/loki")]


def use_mcp(project):
    assert len(talk(command(project), lambda tools: tools.call("sessions"))) == 1


def use_serve(project):
    with Server(project) as server:
        assert len(server.get("/api/sessions")) == 1


def use_cluster(project):
    """Ray is only loaded. It may start in none but a network namespace."""
    python = Path(project.program[0]).resolve().with_name("python")
    subprocess.run([python, "-P", "-c", "import loki.cluster.driver, loki.node.service"], env=project.env, check=True)


USES = {"cluster": use_cluster, "mcp": use_mcp, "serve": use_serve}


@pytest.mark.parametrize("extra", [pytest.param("cluster", marks=pytest.mark.ray), "mcp", "serve"])
def test_an_extra_is_enough_for_its_command(project, source, extra):
    install_as_a_tool(project, f"loki-orchestrator[{extra}] @ {source}")
    assert project.loki("start", project.task_file(["a"]), "--no-review").returncode == 0
    USES[extra](project)


@pytest.mark.parametrize("install", [install_with_pip, install_as_a_tool])
def test_a_plain_install_runs_the_demo_and_its_hint_adds_an_extra(project, source, install):
    install(project, source)
    project.root = project.folder / "built"
    demo = project.loki("demo", str(project.root), cwd=project.folder)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "needs the extra `cluster`" in project.loki("health", "--cluster", "127.0.0.1:9").stderr
    refused = project.loki("serve")
    assert refused.returncode == 2
    run(project, *shlex.split(re.search("Add it with `(.*)`", refused.stderr)[1]))
    use_serve(project)
