import shutil

import pytest

from tests.cli.terminal import Terminal
from tests.regenerate import ROOT

SHELLS = {
    "bash": (["--norc", "-i"], "source {}/loki.bash"),
    "zsh": (["-f", "-i"], "fpath=({} $fpath); autoload compinit; compinit -u -D"),
    "fish": (["--no-config", "-i"], "set fish_autosuggestion_enabled 0; source {}/loki.fish"),
}


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(project, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    session = project.run([{"id": "api:v2 $(x)", "title": "$(touch hit) `touch hit`"}]).session.id
    args, load = SHELLS[shell]
    with Terminal(project, *args, program=[shell], size=(200, 100)) as terminal:
        terminal.type(load.format(ROOT / "completions") + "; echo is''ready\r")
        terminal.shows("isready")
        terminal.type("loki star\tmai\t-p gem\t")
        terminal.shows("loki start main.py -p gemini")
        terminal.type(f"\x15loki tasks --json -s {session[:2]}\tapi:\t\r")
        terminal.shows(f"-s {session}", '"promptChars"')
    assert not (project.root / "hit").exists()


@pytest.mark.parametrize(
    ("words", "values"),
    [
        (["re"], ["resume", "retry", "report", "reset"]),
        (["start", "--no-"], ["--no-sandbox", "--no-review"]),
        (["resume", "--fallback=c"], ["--fallback=claude", "--fallback=codex", "--fallback=custom"]),
        (["events", "--type", "check"], ["check", "check:failed", "check:passed"]),
        (["logs", "-f", "p"], ["planner"]),
        (["plan", "x.md", "-o", ""], [":files"]),
        (["sync", "--base", "m"], ["main"]),
        (["skip", ""], []),
        (["start", "-j", "4", "x.md", ""], []),
    ],
)
def test_candidates(loki, words, values):
    done = loki("--complete", *words)
    assert (done.returncode, [line.split("\t")[0] for line in done.stdout.splitlines()]) == (0, values)
