"""What checks need from the user's machine, and git does not bring."""

import asyncio

import pytest

from loki.repository.git import Git
from loki.workspace import included, lacking

SECRET = "q8Zr2LmX7vKp4TnB9wYc"
ENV = f"API_TOKEN={SECRET}\nDEBUG=1\nSTORE=postgres://db.invalid/shop\n"


def start(project, check):
    return project.loki("start", project.task_file(["a"]), "--no-review", "--check", check)


def said(done):
    return " ".join((done.stdout + done.stderr).split())


def test_a_missing_env_file_stops_the_run_until_it_is_included(project):
    check = ". ./.env && echo $API_TOKEN && [ ! -e loose.txt ] && [ ! -e node_modules ]"
    project.commit({".gitignore": ".env\nnode_modules\n", "app.py": ""})
    project.write({".env": ENV, "loose.txt": "", "node_modules/x/.env": ""})
    stopped = start(project, check)
    assert stopped.returncode == 1
    assert "Add the line `/.env` to .worktreeinclude" in said(stopped)
    assert "names a database (STORE)" in said(stopped)
    assert not project.prompts("a")

    project.write({".worktreeinclude": "\ufeff.env\r\nloose.txt\r\n"})
    assert project.loki("resume").returncode == 0
    assert project.landed() == ["a"]
    assert ".env" not in project.files()
    logs = "".join(path.read_text() for path in project.home.rglob("logs/*") if path.is_file())
    assert "passed" in logs
    assert SECRET not in logs


def test_a_folder_beside_the_checkout_stops_the_run_until_it_is_included(project):
    project.commit({"app.py": ""})
    project.write({"../shared/data": "1"})
    stopped = start(project, "cat ../shared/data")
    assert "Add the line `../shared` to .worktreeinclude" in said(stopped)
    assert not project.prompts("a")

    project.write({".worktreeinclude": "../shared\n"})
    assert project.loki("resume").returncode == 0


def test_an_ignored_module_stops_the_run_until_it_is_included(project):
    project.commit({".gitignore": "local.py\n", "shop/__init__.py": "from . import local\n"})
    project.write({"shop/local.py": "DATABASES = {}\n"})
    stopped = start(project, "python3 -c 'import shop'")
    assert "Add the line `/shop/local.py` to .worktreeinclude" in said(stopped)
    assert "names a database (DATABASES)" in said(stopped)
    assert not project.prompts("a")

    project.write({".worktreeinclude": "/shop/local.py\n"})
    assert project.loki("resume").returncode == 0


def test_the_version_module_that_an_install_has_written_comes_unasked(project):
    settings = '[tool.setuptools_scm]\nversion_file = "shop/_version.py"\n'
    project.commit({".gitignore": "_version.py\n", "pyproject.toml": settings, "shop/__init__.py": ""})
    project.write({"shop/_version.py": "version = '1'\n"})
    assert start(project, "python3 -c 'import shop._version'").returncode == 0
    assert "shop/_version.py" not in project.files()


@pytest.mark.parametrize(
    ("files", "patterns"),
    [
        ({"pyproject.toml": "[tool.hatch]\nbuild.hooks.vcs.version-file = 'a/v.py'"}, ["a/v.py"]),
        ({"setup.py": 'setup(use_scm_version={"write_to": "a/v.py"})'}, ["a/v.py"]),
        ({"pyproject.toml": "version_file = 'a/v.py'", "uv.lock": ""}, []),
        ({"pyproject.toml": "version_file = '../v.py'\nwrite_to = '.env'"}, []),
    ],
)
def test_which_version_modules_come(project, files, patterns):
    project.write(files)
    assert included.patterns(project.root) == patterns


@pytest.mark.parametrize(
    ("output", "lines", "is_lacking"),
    [
        ("KeyError: 'API_TOKEN'", "", True),
        ("E   api_token\nE     Field required", "", True),
        ("node: .env: not found", "", True),
        ("KeyError: 'API_TOKEN'", "!/.env", False),
        ("DEBUG assert 1 == 2", "", False),
        ("cannot read process.env", "", False),
        ("injecting env (0) from .env", "", False),
        ("No module named 'shop.local'", "", True),
        ("No module named 'shop.local'", "!/src/shop/local.py", False),
        ("No module named 'other.local'", "", False),
        ("Cannot find module '../config/local'", "", True),
        ("Cannot find module 'local'", "", False),
        ("cannot find ../nowhere/data", "", False),
    ],
)
def test_only_output_that_shows_the_want_counts(project, output, lines, is_lacking):
    project.commit({".gitignore": ".env\nlocal.*\n", "src/shop/__init__.py": "", "config/index.js": ""})
    project.write({".env": ENV, ".worktreeinclude": lines, "src/shop/local.py": "", "config/local.js": ""})

    async def survey(paths):
        return lacking.survey(project.scratch / "prompts", paths, ())

    assert bool(asyncio.run(lacking.find(Git(project.root), output, survey))) == is_lacking


def test_a_folder_is_brought_whole_only_if_all_of_it_is_named(project):
    project.commit({".gitignore": "data/\nprivate/\n*.local\n", "conf/tracked.local": ""})
    project.write(dict.fromkeys(["data/a", "data/b/c", "private/[x].local", "private/other", "conf/new.local"], ""))
    project.write({".worktreeinclude": "data/\n*.local\n"})
    assert included.patterns(project.root) == ["data/", "conf/new.local", "private/[[]x].local"]
