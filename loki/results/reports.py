"""Reads the files that test runners write: JUnit XML, and the JSON of Jest and Vitest."""

import json
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from loki.results.model import Status, Tally

_JEST_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED}


def read_junit(path: Path, tally: Tally) -> None:
    """Add the file's tests. XML of another kind adds nothing, and a report that is cut short marks the run so."""
    is_report = False
    try:
        for event, element in iterparse(path, events=("start", "end")):
            if element.tag in ("testsuite", "testsuites"):
                is_report = True
                tally.runner_seen = True
            elif is_report and event == "end" and element.tag == "testcase":
                tally.add(_junit_status(element), element.get("classname", ""), element.get("name", ""))
                element.clear()
    except OSError, ParseError, LookupError, ValueError:  # the last two: an encoding that expat lacks
        if is_report:
            tally.broke_off = True


def _junit_status(case: Element) -> Status:
    error = case.find("error")
    if error is not None and error.get("message") == "collection failure":  # pytest's words
        return Status.UNLOADED
    if error is not None or case.find("failure") is not None:
        return Status.FAILED
    if case.find("skipped") is not None:
        return Status.SKIPPED
    return Status.PASSED


def read_jest(path: Path, tally: Tally) -> None:
    """Add the tests of a report that `jest --json` or Vitest's `json` reporter wrote."""
    try:
        report = json.loads(path.read_bytes())
        for suite in report["testResults"]:
            tests = suite["assertionResults"]
            for test in tests:
                status = _JEST_STATUSES.get(test["status"], Status.SKIPPED)
                tally.add(status, suite["name"], *test["ancestorTitles"], test["title"])
            if suite["status"] == "failed" and not any(test["status"] == "failed" for test in tests):
                tally.add(Status.UNLOADED, suite["name"])
        tally.runner_seen = True
        if report.get("wasInterrupted"):
            tally.broke_off = True
    except OSError, ValueError, LookupError, TypeError:
        tally.broke_off = True
