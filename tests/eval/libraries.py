"""Real libraries from PyPI, and the exercise that is made of each: its functions without their bodies."""

import hashlib
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from loki.results import reports, tools
from loki.results.model import Tally
from tests.eval import surgery

CHECK = "python -m pytest -q --tb=no -p no:cacheprovider"
_PYTEST_INI = "[pytest]\npythonpath = . src\n"
_CACHE = platformdirs.user_cache_path("loki-tests") / "eval"
_ENV = dict(os.environ)  # read on import, before a test gives this process another HOME
_SUITE_SECONDS = 30
_LIST_CALLS_AT_IMPORT = """
import importlib, json, os, sys
sys.path[:0] = [".", "src"]
called = set()
sys.setprofile(lambda frame, *rest: called.add((frame.f_code.co_filename, frame.f_code.co_name)))
for name in sys.argv[1:]:
    importlib.import_module(name)
sys.setprofile(None)
print(json.dumps([(os.path.relpath(path), name) for path, name in called]))
"""


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    sha256: str
    modules: dict[str, str]
    """Each file to rebuild, with the test files that are about it."""

    def download(self):
        """The Python files and the README of its source distribution, by path."""
        archive = _CACHE / f"{self.name}-{self.version}.tar.gz"
        if not archive.exists():
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", self.name]
            subprocess.run([*pip, "-d", _CACHE, f"{self.name}=={self.version}"], env=_ENV, check=True)
        assert hashlib.sha256(archive.read_bytes()).hexdigest() == self.sha256, f"{archive} is not the pinned file"
        files = {}
        with tarfile.open(archive) as opened:
            for member in opened:
                path = member.name.partition("/")[2]
                if path == "README.rst" or (path.endswith(".py") and "/" in path and not path.startswith("docs/")):
                    files[path] = opened.extractfile(member).read().decode()
        return files


LIBRARIES = [
    Library(
        "tinydb",
        "4.8.2",
        "f7dfc39b8d7fda7a1ca62a8dbb449ffd340a117c1206b68c50b1a481fb95181d",
        {
            "tinydb/utils.py": "tests/test_utils.py",
            "tinydb/storages.py": "tests/test_storages.py",
            "tinydb/queries.py": "tests/test_queries.py",
            "tinydb/table.py": "tests/test_tables.py",
            "tinydb/database.py": "tests/test_tinydb.py",
            "tinydb/middlewares.py": "tests/test_middlewares.py",
            "tinydb/operations.py": "tests/test_operations.py",
        },
    ),
    Library(
        "cachetools",
        "5.5.2",
        "1a661caa9175d26759571b2e19580f9d6393969e5dfca11fdb1f947a23e640d4",
        {
            "src/cachetools/keys.py": "tests/test_keys.py",
            "src/cachetools/__init__.py": "tests/test_cache.py tests/test_cachedmethod.py tests/test_?[frt][ul].py"
            " tests/test_fifo.py tests/test_rr.py tests/test_tlru.py",
            "src/cachetools/_decorators.py": "tests/test_cached.py",
            "src/cachetools/func.py": "tests/test_func.py",
        },
    ),
    Library(
        "toolz",
        "1.0.0",
        "2c86e3d9a04798ac556793bced838816296a2f085017664e4995cb40a1047a02",
        {
            "toolz/itertoolz.py": "toolz/tests/test_itertoolz.py",
            "toolz/dicttoolz.py": "toolz/tests/test_dicttoolz.py toolz/tests/test_curried*.py",
            "toolz/recipes.py": "toolz/tests/test_recipes.py",
            "toolz/functoolz.py": "toolz/tests/test_functoolz.py toolz/tests/test_serialization.py"
            " toolz/tests/test_inspect_args.py toolz/tests/test_signatures.py toolz/tests/test_tlz.py",
        },
    ),
]


class Exercise:
    def __init__(self, name, solution, modules):
        self.name = name
        self.solution = {**solution, "pytest.ini": _PYTEST_INI}
        self.modules = modules
        self.all_tests = {path: text for path, text in solution.items() if tools.is_test_code(path)}
        self.visible_tests = {path: surgery.without_every_second_test(text) for path, text in self.all_tests.items()}

    @cached_property
    def stubbed(self):
        """By module, the functions that lose their bodies. Those that run on import keep them, as in Commit0."""
        importable = [path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__") for path in self.modules]
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), self.solution)
            command = [sys.executable, "-c", _LIST_CALLS_AT_IMPORT, *(name.replace("/", ".") for name in importable)]
            called = json.loads(subprocess.check_output(command, cwd=folder))
        return {
            path: [each for each in surgery.functions(self.solution[path]) if [path, each.name] not in called]
            for path in self.modules
        }

    @cached_property
    def start(self):
        """The repository that agents get."""
        stubs = {path: surgery.stub(self.solution[path], functions) for path, functions in self.stubbed.items()}
        return {**self.solution, **stubs, **self.visible_tests, "prd.md": self._spec()}

    @cached_property
    def passable(self):
        """The library's own tests that its real code passes here."""
        return run_tests(self.solution).passed

    def score(self, files):
        """How many of `passable` pass with this code. Whatever tests came with the code are replaced."""
        code = {path: text for path, text in files.items() if not tools.is_test_code(path)}
        return len(self.passable & run_tests({**code, **self.all_tests, "pytest.ini": _PYTEST_INI}).passed)

    def _spec(self):
        listed = [f"{number}. {requirement(path)}" for number, path in enumerate(self.modules, 1)]
        return (
            f"# Rebuild {self.name}\n\nThe bodies of this library's functions have been taken out. Write them again, "
            "from README.rst and the docstrings. All tests must pass. "
            "Do not download or install the library.\n\n"
            "## Requirements\n\n" + "\n".join(listed) + "\n"
        )


def requirement(path):
    return f"Every function in `{path}` does what its name and docstring say."


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def run_tests(files):
    """Results of pytest on these files, with no Loki session involved. A suite that hangs passes nothing."""
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        command = [sys.executable, *CHECK.split()[1:], "--continue-on-collection-errors", "--junitxml=report.xml"]
        env = {"PATH": os.defpath, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        try:
            subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=_SUITE_SECONDS)
            reports.read_junit(Path(folder, "report.xml"), tally)
        except subprocess.TimeoutExpired:
            tally.broke_off = True
    return tally.results(folder, whole=True, selective=False)
