"""Watches one run of a command, and gives its results.

    recorder = Recorder(command, root, temp)
    run `recorder.command` in `root` with `recorder.environment(env)`, and hand each line of output to `recorder.read`
    results = recorder.finish(exit_code)

If a red run is not whole, a second one with `keep_going=True` may show the rest.
"""

import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from loki.contract.text import plain
from loki.results import definition, reports, steps, tools
from loki.results.findings import Findings
from loki.results.model import Results, Tally
from loki.results.runners import READERS

_REPORTER = (Path(__file__).parent / "reporter.cjs").read_text(encoding="utf-8")
_PYTEST_ENDED = re.compile(r"generated xml file: |\b(?:passed|failed|errors?|skipped|ran)\b.* in [\d.]+s")
# What the tools print only because they were asked for their results.
_ADDED_OUTPUT = re.compile(
    r"=== (?:RUN|PAUSE|CONT|NAME) |\s*--- PASS: |\w+ \([\w.]+\) \.\.\. ok$|loki: step ended"
    r"|(?:-+ generated xml file:|Test results written to:|JSON report written to) .*results-"
)
_SELECTIVE = re.compile(r"\b(?:turbo|nx|lerna|wireit|bazel)\b| --(?:onlyChanged|changed|testmon|picked)")
_LONGEST_LINE = 2000
_LARGEST_SCRIPT = 1_000_000


class Recorder:
    """Making one and finishing it read files. `read` is quick enough for an event loop."""

    def __init__(self, command: str, root: Path, temp: Path, keep_going: bool = False) -> None:
        """`temp` is a folder outside `root` that the command may write to."""
        self._root = root.resolve()
        self._keep_going = keep_going
        self._definition = definition.of(command, self._text)
        self._named_reports = re.findall(r"[^\s='\"]+\.xml", command)
        self._folder = Path(tempfile.mkdtemp(prefix="results-", dir=temp))
        (self._folder / "reporter.cjs").write_text(_REPORTER, encoding="utf-8")
        self._began = (self._folder / "reporter.cjs").stat().st_mtime_ns
        self._tally = Tally()
        self._readers = [reader(self._tally) for reader in READERS]
        if any(not tool.runs_tests for tool in self._definition.tools):
            self._readers.append(Findings(self._tally))
        self._pytest_reports = 0
        self._red_before_step = 0
        self._silent_failures = 0
        """How many steps have failed without printing a red test or a finding."""

        self.command = re.sub(r"(-m unittest(?: discover)?)(?=\s|$)(?! discover)", r"\1 -v", command)
        if keep_going:
            self.command = steps.keep_going(self.command, self._make_may_ignore)
            self._write_script_shell()

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, with the variables that have runners report each test wherever the command starts them."""
        # With pytest's default family, `record_property` warns, which some projects make an error.
        pytest = f"--junitxml={shlex.quote(str(self._folder / 'pytest.xml'))} -o junit_family=xunit1"
        pytest += " --continue-on-collection-errors"
        if self._keep_going:
            pytest += " --maxfail=0"
        added = {"PYTEST_ADDOPTS": pytest, "NODE_OPTIONS": f'--require "{self._folder}/reporter.cjs"'}
        if any(tool.name == "go" for tool in self._definition.tools):
            added["GOFLAGS"] = "-v"
        result = dict(env)
        for name, value in added.items():
            result[name] = f"{env.get(name, '')} {value}".strip()
        result.pop("LOKI_REPORTING", None)
        if self._keep_going:
            result["npm_config_script_shell"] = str(self._folder / "sh")
            result["pnpm_config_script_shell"] = str(self._folder / "sh")
        return result

    def read(self, line: str) -> bool:
        """Take in one line of output. Returns whether the line is worth showing."""
        line = plain(line[:_LONGEST_LINE]).rstrip()
        for reader in self._readers:
            reader.read(line)
        if _PYTEST_ENDED.search(line):
            self._keep_pytest_report()
        ended = steps.STEP_ENDED.match(line)
        if ended and self._keep_going:
            self._end_step(int(ended[1] or ended[2]))
        return not _ADDED_OUTPUT.match(line)

    def finish(self, code: int, untracked: Callable[[], Iterable[str]] = list) -> Results:
        """`untracked` lists the files in which an unknown runner may have left JUnit XML, relative to the root."""
        self._end_step(code)
        self._keep_pytest_report()
        for path in sorted(self._folder.glob("pytest-*.xml")):
            self._read_report(reports.read_junit, path)
        for path in sorted(self._folder.glob("jest-*.json")):
            self._read_report(reports.read_jest, path)
        if not self._tally.runner_seen:
            for path in self._fresh_xml([*self._named_reports, *untracked()]):
                self._read_report(reports.read_junit, path)
        self.close()
        selective = any(map(_SELECTIVE.search, self._definition.commands))
        whole = not any(reader.midway for reader in self._readers)
        if code or self._keep_going:
            whole = whole and not (selective or self._silent_failures > 0 or self._hides_a_step())
        return self._tally.results(str(self._root), whole, selective)

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _end_step(self, code: int) -> None:
        if code and self._tally.red == self._red_before_step:
            self._silent_failures += 1
        self._red_before_step = self._tally.red

    def _read_report(self, read: Callable[[Path, Tally], None], path: Path) -> None:
        """A report with a red test accounts for one step that failed without a word."""
        red = self._tally.red
        if path.is_file():  # opening a pipe would never return
            read(path, self._tally)
        if self._tally.red > red:
            self._silent_failures -= 1

    def _keep_pytest_report(self) -> None:
        """Move the report aside, since the command's next call of pytest would write over it."""
        with suppress(OSError):
            (self._folder / "pytest.xml").rename(self._folder / f"pytest-{self._pytest_reports:04}.xml")
            self._pytest_reports += 1

    def _fresh_xml(self, names: list[str]) -> list[Path]:
        paths = {self._root / name for name in names if name.endswith(".xml")}
        return sorted(path for path in paths if path.is_file() and path.stat().st_mtime_ns >= self._began)

    def _hides_a_step(self) -> bool:
        """Whether a failure may have kept a later command from running."""
        found = self._definition
        stretches = [[each for each in stretch if tools.called_by(each)] for stretch in found.stretches]
        if not self._keep_going:
            if any(steps.to_the_end(command) != command for command in found.commands):
                return True
            in_stretches = {each for stretch in found.stretches for each in stretch}
            stretches.append([each for each in found.commands if tools.called_by(each) or each not in in_stretches])
        return not all(map(self._reached_the_last, stretches))

    def _reached_the_last(self, commands: list[str]) -> bool:
        """Whether a run that shows red items has got as far as the last of these commands."""
        earlier = commands[:-1]
        known = [tool for tool in map(tools.called_by, earlier) if tool]
        if not known:
            return bool(commands and tools.called_by(commands[-1])) or not re.search("test|spec", " ".join(earlier))
        last = tools.called_by(commands[-1])
        only_runner = bool(last and last.runs_tests) and not any(tool.runs_tests for tool in known)
        return only_runner and self._tally.runner_seen

    def _make_may_ignore(self, step: str) -> bool:
        """`make -i` goes on after any failure, which is safe only where all that follows is a check."""
        return definition.of(step, self._text).only_checks_from_the_first

    def _write_script_shell(self) -> None:
        script = self._folder / "sh"
        script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -E -P -m {steps.__name__} "$@"\n')
        script.chmod(0o755)

    def _text(self, name: str) -> str:
        path = self._root / name
        try:
            if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
                return path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError, ValueError:
            pass
        return ""
