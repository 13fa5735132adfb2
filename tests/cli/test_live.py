"""The live view in a real pseudo-terminal."""

import re
import signal

import psutil
import pytest

from loki.views.notices import event_line
from tests.cli.conftest import HELD
from tests.cli.terminal import BACK, OWN_SCREEN, Terminal
from tests.kit.project import WRITE_OWN_FILE, until

ASKS = 'if [ "$name.$TURN" = b.1 ]; then echo "QUESTION: Tabs or [b]spaces[/b]?"; exit; fi\n'


def start(project, tasks=("a",), **how):
    project.agent(ASKS + HELD)
    return Terminal(project, "start", project.task_file(tasks), "--no-review", **how)


def status(project):
    return project.client.status().session.status


def test_a_session_steered_by_keys(project):
    with start(project, ["a", "b"]) as terminal:
        terminal.shows("● development", "Working on a", "QUESTION", "Tabs or [b]spaces[/b]?", "a answer")
        terminal.type("iuse Postgrez\x7fs \x1b[200~sy\rd\x1b[201~\r")
        terminal.shows("queued: a")
        assert project.client.status().notes[0].text == "use Postgres sy\nd"
        terminal.type("ano\x15pacs or tabs \x17\x17\x7f\x1b[D\x1b[D\x1b[Ce\x1b[Hs\x1b[F!\r")
        terminal.shows("Working on b", "delivered: b")
        assert project.client.status().notes[1].text.endswith("spaces!")

        terminal.type("p")
        terminal.shows("‖ paused", "‖ frozen", "p resume")
        terminal.type("p")
        terminal.shows("p pause")

        terminal.type("?")
        terminal.shows("Freeze every agent", "any key back")
        terminal.type("s\x1b[B\x1b[Bl")
        terminal.shows("b · ● running", "Working on b", "l back")
        terminal.type("l")
        for size in ((60, 16), (140, 30)):
            terminal.resize(*size)
            terminal.read_until(lambda: "i inject" in terminal.screen.display[-1])  # an older picture may come first
            terminal.shows("monitoring", "Working on a", "d detach")

        project.mark("go")
        assert terminal.exit_code() == 0
        assert "2 of 2 tasks landed" in terminal.text and terminal.is_restored
        assert b"\x1b[2J" not in terminal.raw  # clearing the screen is what flickers


@pytest.mark.slow
def test_a_failed_task_rings_shows_why_and_is_retried_or_skipped_by_key(project):
    project.agent(f"[ $name = a ] && await go; await fail; {WRITE_OWN_FILE}")
    mended = project.scratch / "mended"
    tasks = ["a", {"id": "b", "check": f"printf 'upside %s' down; test -e {mended}"}, {"id": "c", "check": "false"}]
    with Terminal(project, "start", project.task_file(tasks), "--no-review", "--attempts", "1") as terminal:
        terminal.shows("[log]", "a · ● running")
        assert terminal.screen.title == "Loki: running, 0/3 landed" and terminal.bells == 0
        terminal.type("r")
        terminal.shows("First select a task that has failed")
        project.mark("fail")
        terminal.read_until(lambda: terminal.screen.title == "Loki needs you: b failed, c failed")
        rung = terminal.bells
        assert rung

        terminal.type("jj")
        terminal.shows("[failure]", "b · ✗ failed", "upside down", "r retry")
        terminal.type("e")
        terminal.shows("[requirements]", "The whole session")
        project.mark("mended")
        terminal.type("er")
        terminal.shows("1/3 landed", "[diff]", "+++ b/b.txt")
        assert re.search(r"b +✓ completed +1 ", terminal.text) and project.client.task("b").attempts == 2
        assert re.search(r"a +● running +1/1 ", terminal.text)
        terminal.type("jxn")
        terminal.type("x")
        terminal.shows("Skip c?", "y skip")
        assert project.statuses()["c"] == "failed"
        terminal.type("y")
        terminal.read_until(lambda: terminal.screen.title == "Loki: running, 1/3 landed")
        assert project.statuses() == {"a": "running", "b": "completed", "c": "skipped"} and terminal.bells == rung

        project.mark("go")
        terminal.exit_code()
        assert terminal.bells == rung + 1 and terminal.is_restored


def test_detected_commands_are_mentioned_and_are_no_warning(project):
    project.commit({"Makefile": "test:\n\ttrue\n"})
    with start(project, size=(100, 40)) as terminal:
        terminal.shows("\n Using the project's own commands: `make test`")
    project.client.stop()
    (noted,) = project.client.events(types=["session:noted"])
    assert event_line(noted, verbose=False)[9:].startswith("Using")


def test_a_note_that_the_end_overtakes_is_not_typed_into_the_shell(project):
    with start(project) as terminal:
        terminal.shows("Working on a")
        terminal.type("ihalf a")
        terminal.shows("half a")
        project.mark("go")
        terminal.shows("✓ completed ·")
        terminal.type(" note\r")
        assert terminal.exit_code() == 0 and "is completed. Follow it up" in terminal.text
        assert "Your note was not stored: half a note" in terminal.text


@pytest.mark.slow
def test_no_key_of_the_note_editor_leaks_into_the_session(project):
    with start(project) as terminal:
        terminal.shows("Working on a")
        terminal.type("\x1b[1;99q")  # a sequence that nobody knows, which ends in the key that detaches
        terminal.read_until(lambda: terminal.has_read_all)
        terminal.type("iwrong")
        terminal.shows("wrong▏")
        terminal.type("\x03")
        terminal.shows("i inject")
        terminal.type("irun it in\x1b\x7fsync now\x1bb\x1bd\x1bx\x1b[1;5D\x1bf!\x0b\x1b\rok\r")
        terminal.shows("queued: a")
        assert [note.text for note in project.client.status().notes] == ["run it sync!\nok"]
        assert status(project) == "running"


@pytest.mark.slow
def test_the_tasks_and_a_log_scroll(project):
    project.agent(f"seq -f 'row %g.' 100; await more; seq -f 'new %g.' 50; {HELD}")
    tasks = project.task_file([f"t{number}" for number in range(60)])
    with Terminal(project, "start", tasks, "-j", "1") as terminal:
        terminal.shows("row 100.")
        terminal.type("\x1b[B" * 31)
        terminal.shows("t29 ", "▸ t30", "t31 ", " above, ")
        terminal.type("\t")
        terminal.shows("▸ t0")
        terminal.type("\x1b[F")
        terminal.shows("▸ t59", "0 below")
        terminal.type("\x1b[Hl")
        terminal.shows("row 100.")
        terminal.type("\x1b[5~\x1b[5~")
        terminal.shows("row 70.", "24 lines back")
        project.mark("more")
        until(lambda: any("Working on t0" in line for line in project.client.logs("t0")))
        terminal.type("\x1b[5~")
        terminal.shows("row 64.", "36 lines back")
        terminal.read_until(lambda: "row 65." not in terminal.text)
        terminal.type("\x1b[H")
        terminal.shows("row 1.")
        terminal.type("\x1b[F")
        terminal.shows("new 50.")


@pytest.mark.slow
def test_detach_leave_suspend_and_stop(project):
    with start(project) as terminal:
        terminal.shows("Working on a")
        terminal.type("d")
        assert (terminal.exit_code(), terminal.is_restored, status(project)) == (0, True, "running")
        assert "loki status --watch" in terminal.text
    with Terminal(project, "status", "--watch", "--verbose", NO_COLOR="1", COLUMNS="20") as terminal:
        terminal.shows("[a] Working on a")
        terminal.type("idraft")
        terminal.shows("draft▏")
        terminal.type("\x1a")
        terminal.read_until(lambda: psutil.Process(terminal.process.pid).status() == psutil.STATUS_STOPPED)
        assert terminal.is_restored
        terminal.process.send_signal(signal.SIGCONT)
        terminal.shows("draft▏")
        terminal.type("\x03")
        terminal.shows("i inject")
        terminal.type("\x03")
        assert (terminal.exit_code(), terminal.is_restored, status(project)) == (130, True, "running")
        assert not re.search(rb"\x1b\[[\d;]*m", terminal.raw)
    with Terminal(project, "wait") as terminal:
        terminal.shows("s stop")
        terminal.type("sy")
        assert (terminal.exit_code(), terminal.is_restored, status(project)) == (130, True, "stopped")


@pytest.mark.slow
def test_ctrl_c_stops_and_a_closed_terminal_does_not(project):
    with start(project) as terminal:
        terminal.shows("Working on a")
        terminal.type("\x03")
        assert (terminal.exit_code(), terminal.is_restored, status(project)) == (130, True, "stopped")
        assert b"loki resume" in terminal.raw.split(BACK)[-1]
    with Terminal(project, "resume") as terminal:
        terminal.shows("d detach")
        terminal.hang_up()
        assert terminal.process.wait(30) == 129
    project.mark("go")
    until(lambda: status(project) == "completed")


def test_ci_gets_plain_lines_and_a_terminal_gets_no_codes_from_a_diff(project):
    project.agent(r"printf '\033]0;title\007\033[5m[red]x\n' > odd.txt")
    with Terminal(project, "start", project.task_file(["a"]), "--no-review", CI="true") as terminal:
        assert terminal.exit_code() == 0
        assert b"a: landed" in terminal.raw and b"\x1b" not in terminal.raw
    with Terminal(project, "diff") as terminal:
        assert terminal.exit_code() == 0
        assert "+[red]x" in terminal.text and b"title" not in terminal.raw and OWN_SCREEN not in terminal.raw
