"""The recorder around real runners, started directly and from behind scripts."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from loki.results.recorder import Recorder
from tests.kit import clis

PYTEST = "python -m pytest -q -p no:cacheprovider"
PYTHON = {
    "test_a.py": "import os\ndef test_old():\n    assert False\ndef test_next(): pass\n",
    "test_b.py": "def test_b(): pass\n",
}
NODE_TEST = 'const test = require("node:test"); test("old", () => { throw 1 }); test("fine", () => {});'
JS_RUNNERS = {
    "jest": clis.Pin("jest", "30.5.2", needs_node=True),
    "vitest": clis.Pin("vitest", "4.1.12", needs_node=True),
}
NODE_FOLDER = Path(shutil.which("npm") or "/usr/bin/npm").parent


@pytest.fixture
def record(tmp_path):
    root = tmp_path / "a project"
    temp = tmp_path / "a temp"
    temp.mkdir()

    def record(command, files, keep_going=False, path=""):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        env = {
            "PATH": os.pathsep.join(
                map(str, filter(None, (path, Path(sys.executable).parent, NODE_FOLDER, os.defpath)))
            ),
            "HOME": str(tmp_path),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "npm_config_update_notifier": "false",
        }
        recorder = Recorder(command, root, temp, keep_going)
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(recorder.command, shell=True, cwd=root, env=recorder.environment(env), **how) as child:
            for line in child.stdout:
                print(line, end="")
                recorder.read(line)
        return recorder.finish(child.returncode, lambda: [str(each.relative_to(root)) for each in root.rglob("*")])

    return record


def test_pytest_reports_past_a_file_that_cannot_load(record):
    files = {**PYTHON, "test_c.py": "import missing", "test_d.py": "import pytest\ndef test_d(): pytest.skip()"}
    results = record(PYTEST, files)
    assert results.passed == {"test_a::test_next", "test_b::test_b"}
    assert results.failed == {"test_a::test_old", "test_c"}
    assert results.skipped == {"test_d::test_d"}
    assert results.whole
    assert not results.collected_nothing
    assert record(f"{PYTEST} test_c.py", files).collected_nothing


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("command", "makefile"),
    [
        (f"{PYTEST} -x", ""),
        (f"cd . && {PYTEST} test_a.py && {PYTEST} test_b.py", ""),
        ("make test", f"PY = {PYTEST}\ntest: lint\n\t@$(PY) test_a.py\n\t$(PY) test_b.py\nlint:\n\truff check .\n"),
    ],
    ids=["exit first", "chain", "make"],
)
def test_a_second_run_shows_what_the_first_failure_hid(record, command, makefile):
    files = {**PYTHON, "Makefile": makefile}
    assert not record(command, files).whole
    results = record(command, files, keep_going=True)
    assert results.whole
    assert results.passed == {"test_a::test_next", "test_b::test_b"}
    assert results.failed_tests == {"test_a::test_old"}


def test_package_scripts_are_stepped_through(record):
    scripts = {"pretest": "ruff check .", "test": "npm run unit && ruff format --check .", "unit": "node --test"}
    files = {"package.json": json.dumps({"scripts": scripts}), "a.test.js": NODE_TEST, "lint.py": "import  os\n"}
    assert not record("npm test", files).whole
    results = record("npm test", files, keep_going=True)
    assert results.whole
    assert results.passed == {"fine"}
    assert results.failed_tests == {"old"}
    assert "lint.py::unformatted: File would be reformatted" in results.findings


@pytest.mark.parametrize(
    "command",
    ["ruff check . && false", "ruff check . && ruff --no-such-flag", "sh check.sh", "make joined", "make guarded"],
)
def test_an_old_finding_does_not_account_for_other_failures_or_for_steps_that_never_ran(record, tmp_path, command):
    makefile = f"joined:\n\truff check . && {PYTEST}\nguarded:\n\truff check .\n\tfalse\n\ttouch harm\n\t{PYTEST}\n"
    files = {**PYTHON, "check.sh": f"set -e\nruff check .\n{PYTEST}\n", "Makefile": makefile}
    results = record(command, files, keep_going=True)
    assert results.findings
    assert not results.whole
    assert not list(tmp_path.rglob("harm"))


def test_nothing_runs_after_a_failed_step_that_is_no_check(record, tmp_path):
    assert not record("cd missing && touch harm", PYTHON, keep_going=True).whole
    assert not list(tmp_path.rglob("harm"))


def test_unittest_is_asked_to_name_its_tests(record):
    files = {"tests/test_a.py": "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"}
    assert record("python -m unittest discover -s tests", files).passed == {"test_a.A::test_a"}


def test_only_junit_xml_that_this_run_wrote_counts(record, tmp_path):
    report = "<testsuite><testcase classname='C' name='a'/><testcase name='b'><failure/></testcase></testsuite>"
    record("true", {"old.xml": report})
    os.utime(tmp_path / "a project/old.xml", (0, 0))
    assert not record("echo '<a><testcase/></a>' > other.xml; false", {}).runner_seen
    results = record("cp old.xml new.xml; false", {})
    assert results.passed == {"C::a"}
    assert results.failed == {"b"}
    assert results.whole
    assert not record("head -c 90 old.xml > new.xml; false", {}).whole


@pytest.mark.slow
@pytest.mark.parametrize(("runner", "script"), [("jest", "jest --bail"), ("vitest", "vitest run --globals")])
def test_jest_and_vitest_report_from_behind_npm(record, runner, script):
    with mock.patch.dict(clis.PINS, JS_RUNNERS):
        folder = clis.bin_folder(runner)
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "a.test.js": 'test("old", () => { throw new Error() }); test("fine", () => {});',
        "b.test.js": "module.exports=(((",
    }
    results = record("npm test", files, keep_going=True, path=folder)
    assert results.passed == {"a.test.js::fine"}
    assert results.failed == {"a.test.js::old", "b.test.js"}
    assert results.whole
