import os
import signal

import pytest

import tests.kit.clis  # noqa: F401 - it must see the real HOME and PATH before a fixture replaces them
from tests.kit.project import Project, replaced_environment, system_tools


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return system_tools(tmp_path_factory.mktemp("tools"))


@pytest.fixture
def empty(tmp_path, tools):
    """A folder with nothing in it, and this process's environment replaced by the project's."""
    with replaced_environment(Project(tmp_path.resolve(), tools)) as project:
        yield project


@pytest.fixture
def project(empty):
    """The same, as a git repository with one commit on `main`."""
    empty.commit({"main.py": "print('hello')\n"})
    return empty


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI everything that a test needs is installed, so a skip is a failure."""
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped: {call.excinfo.value}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `exhaustive`, each case but the first is slow."""
    seen = set()
    for item in items:
        if item.get_closest_marker("exhaustive"):
            if item.function in seen:
                item.add_marker(pytest.mark.slow)
            seen.add(item.function)


def pytest_configure():
    """Under `nohup` or a shell's `&` these are ignored, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests wait for processes."""
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--chaos", type=int, help="how many seeds the chaos test runs")
