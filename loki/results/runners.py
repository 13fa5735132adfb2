"""Reads results from what test runners print. Each reader sees every line, and picks out those of its own runner."""

import re

from loki.results.model import Status, Tally


class Reader:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally

    def read(self, line: str) -> None:
        raise NotImplementedError

    @property
    def midway(self) -> bool:
        """Whether its runner has begun to report, and has not printed its summary."""
        return False


class Unittest(Reader):
    """Python's unittest, and Django's runner. Without `-v` they name only the tests that fail."""

    _TEST = r"(\w+) \(([\w.]+)\)"
    _STARTED = re.compile(rf"{_TEST}(?: \.\.\. |$)")
    _NOT_RUN = re.compile(r"(?:^|\.\.\. )(?:skipped ['\"].*|expected failure)$")
    _RED = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_TEST}(.*)")
    _RAN = re.compile(r"Ran (\d+) tests? in [\d.]+s$")
    _VERDICT = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \(.*\))?$")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._begin()

    def _begin(self) -> None:
        self._statuses: dict[tuple[str, str], Status] = {}
        self._current: tuple[str, str] | None = None
        self._red: list[tuple[tuple[str, str], str]] = []
        self._ran: int | None = None

    def read(self, line: str) -> None:
        if started := self._STARTED.match(line):
            self._current = self._name(started)
            self._statuses[self._current] = Status.PASSED
        if self._current and self._NOT_RUN.search(line):
            self._statuses[self._current] = Status.SKIPPED
        elif red := self._RED.match(line):
            self._red.append((self._name(red), red[3]))
        elif ran := self._RAN.match(line):
            self._ran = int(ran[1])
        elif self._ran is not None and self._VERDICT.match(line):
            self._end(self._ran, line)

    @staticmethod
    def _name(match: re.Match[str]) -> tuple[str, str]:
        """Since Python 3.11 the brackets repeat the method."""
        return match[2].removesuffix(f".{match[1]}"), match[1]

    def _end(self, ran: int, verdict: str) -> None:
        self._tally.runner_seen = True
        for (group, test), subtest in self._red:
            if group.endswith("._FailedTest"):
                self._tally.add(Status.UNLOADED, test)
            else:
                self._tally.add(Status.FAILED, group, test + subtest)
        red = {name for name, _ in self._red}
        for name, status in self._statuses.items():
            if name not in red:
                self._tally.add(status, *name)
        if not self._statuses:
            not_run = sum(map(int, re.findall(r"(?:skipped|expected failures)=(\d+)", verdict)))
            self._tally.add_unnamed_passes("unittest", ran - len(red) - not_run)
        self._begin()


class NodeTest(Reader):
    """`node --test`, which prints TAP into a pipe up to Node 22 and its `spec` format after that.

    Neither format names the file of a test that passes. A file shows, as a test, only if it has none or cannot load.
    """

    _TAP = re.compile(r"( *)(ok|not ok) \d+ - (.*?)(?: # (SKIP|TODO)\b.*)?$")
    _SPEC = re.compile(r"( *)([\u2714\u2716\ufe63\u26a0]) (.*) \([\d.]+ms\)(?: (#) .*)?$")
    _OPENS = re.compile(r"( *)(?:# Subtest:|\u25b6) (.*)")
    _SUMMARY = re.compile(r"[#\u2139] duration_ms [\d.]+$")
    _FILE = re.compile(r"\S+\.[cm]?[jt]s|/.*\.[cm]?[jt]s")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._open: dict[int, str] = {}
        self._pending: list[tuple[Status, list[str]]] = []
        self._last_indent = 0
        self._in_recap = False
        self._began = False

    @property
    def midway(self) -> bool:
        return self._began

    def read(self, line: str) -> None:
        if line.startswith("test at "):  # the `spec` format repeats each failure after the summary
            self._in_recap = True
        elif opens := self._OPENS.match(line):
            self._open[len(opens[1])] = opens[2]
            self._began = True
        elif result := self._TAP.match(line) or self._SPEC.match(line):
            if not self._in_recap:
                self._add(len(result[1]), result[2] in ("not ok", "\u2716"), result[3], bool(result[4]))
            self._in_recap = False
        elif self._SUMMARY.match(line):
            self._end()

    def _add(self, indent: int, red: bool, title: str, skipped: bool) -> None:
        parents = [name for depth, name in sorted(self._open.items()) if depth < indent]
        path = [name.replace("\\#", "#") for name in (*parents, title)]
        is_suite = indent < self._last_indent
        self._last_indent = indent
        self._open.pop(indent, None)
        if not parents and self._FILE.fullmatch(title):
            if red:
                self._pending.append((Status.UNLOADED, path))
        elif skipped:
            self._pending.append((Status.SKIPPED, path))
        elif red and not self._has_red_test(path):
            self._pending.append((Status.FAILED, path))
        elif not red and not is_suite:
            self._pending.append((Status.PASSED, path))

    def _has_red_test(self, suite: list[str]) -> bool:
        inner = (status for status, path in self._pending if len(path) > len(suite) and path[: len(suite)] == suite)
        return Status.FAILED in inner

    def _end(self) -> None:
        self._tally.runner_seen = True
        for status, path in self._pending:
            self._tally.add(status, *path)
        self._pending = []
        self._began = False


class GoTest(Reader):
    """`go test -v`, which names the package after its tests."""

    _RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
    _PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)(.*)")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._statuses: dict[str, Status] = {}
        self._ended = False

    @property
    def midway(self) -> bool:
        return bool(self._statuses)

    def read(self, line: str) -> None:
        if result := self._RESULT.search(line):  # a test's own output may come before it, on the same line
            words = {"PASS": Status.PASSED, "FAIL": Status.FAILED, "SKIP": Status.SKIPPED}
            self._statuses[result[2]] = words[result[1]]
        elif line in ("PASS", "FAIL"):
            self._ended = True
        elif package := self._PACKAGE.match(line):
            self._end(package[2], red=package[1] == "FAIL", built=not package[3].endswith(" failed]"))

    def _end(self, package: str, red: bool, built: bool) -> None:
        self._tally.runner_seen = True
        if not built:
            self._tally.add(Status.UNLOADED, package)
        elif red and not (self._ended and Status.FAILED in self._statuses.values()):
            self._tally.broke_off = True  # a panic ends the package's run
        for test, status in self._statuses.items():
            self._tally.add(status, package, test)
        self._statuses = {}
        self._ended = False


class CargoTest(Reader):
    """`cargo test`. With `--quiet` it names only the tests that fail."""

    _TARGET = re.compile(r" +(?:Running (?:unittests )?(\S+) \(.*/([^/]+)-\w+\)|Doc-tests (\S+))$")
    _BEGINS = re.compile(r"running \d+ tests?$")
    _RESULT = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)|(.+) --- (FAILED)$")
    _SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed;")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._target = ""
        self._named: list[Status] | None = None
        self._stopped_early = False

    @property
    def midway(self) -> bool:
        return self._named is not None or self._stopped_early

    def read(self, line: str) -> None:
        if target := self._TARGET.match(line):
            self._target = f"{target[3]} docs" if target[3] else f"{target[2]} {target[1]}"
        elif self._BEGINS.match(line):
            if self._named is not None:
                self._tally.broke_off = True  # the target before it crashed
            self._named = []
        elif re.match(r"error: (?:doc)?test failed, to rerun", line):
            self._stopped_early = True
        elif re.match(r"error: \d+ targets? failed", line):  # only `--no-fail-fast` prints this
            self._stopped_early = False
        elif self._named is not None:
            self._read_target(line, self._named)

    def _read_target(self, line: str, named: list[Status]) -> None:
        if summary := self._SUMMARY.match(line):
            self._tally.runner_seen = True
            self._tally.add_unnamed_passes(self._target, int(summary[1]) - named.count(Status.PASSED))
            if int(summary[2]) > named.count(Status.FAILED):
                self._tally.broke_off = True
            self._named = None
        elif result := self._RESULT.match(line):
            words = {"ok": Status.PASSED, "FAILED": Status.FAILED, "ignored": Status.SKIPPED}
            status = words[result[2] or result[4]]
            named.append(status)
            self._tally.add(status, self._target, re.sub(r" \(line \d+\)", "", result[1] or result[3]))


class CTest(Reader):
    """CMake's runner, for which a test is a whole program."""

    _RESULT = re.compile(r" *\d+/\d+ Test +#\d+: (.+?) \.*[ *]{3}(\w.*?) +[\d.]+ sec$")
    _SUMMARY = re.compile(r"\d+% tests passed")

    def __init__(self, tally: Tally) -> None:
        super().__init__(tally)
        self._began = False

    @property
    def midway(self) -> bool:
        return self._began

    def read(self, line: str) -> None:
        if result := self._RESULT.match(line):
            words = {"Passed": Status.PASSED, "Skipped": Status.SKIPPED, "Not Run (Disabled)": Status.SKIPPED}
            self._tally.add(words.get(result[2], Status.FAILED), result[1])
            self._began = True
        elif self._SUMMARY.match(line):
            self._began = False


class BreakOffs(Reader):
    """Notices when pytest or pytest-timeout gives up. The report that they then write looks complete."""

    _BROKE_OFF = re.compile(r"!+ (?:[\w.]*(?:Interrupt|Exit:)|stopping after|session-timeout)|INTERNALERROR>")

    def read(self, line: str) -> None:
        if self._BROKE_OFF.match(line):
            self._tally.broke_off = True
        elif line.startswith("ImportError while loading conftest"):
            self._tally.runner_seen = True
            self._tally.broke_off = True


READERS: tuple[type[Reader], ...] = (Unittest, NodeTest, GoTest, CargoTest, CTest, BreakOffs)
