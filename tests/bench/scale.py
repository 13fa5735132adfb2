"""Loki alone: the merge train, many tasks, many agents, and what it costs to wait."""

import fcntl
import json
import os
import pty
import statistics
import struct
import sys
import termios
import threading
import time
from contextlib import suppress
from datetime import datetime

import psutil

from loki.contract.requests import LocalOptions
from tests.bench.race import independent
from tests.bench.rig import header, median_of, repository, require_merged, row, seconds_of, task_file, timed
from tests.kit.project import until

_PROBES = """#!/bin/sh
case "$1" in --version) echo 2.1.358; exit;; auth) echo '{"loggedIn":true}'; exit;; esac
"""
# Prints $RATE events a second, and notes when each later line reaches its stdin.
TALKER = f"""{_PROBES}exec {sys.executable} -S -c '
import json, os, select, time
rate, due = int(os.environ["RATE"]), time.time()
event = {{"type": "assistant", "message": {{"id": "m", "content": [{{"type": "text", "text": "word " * 20}}]}}}}
line = json.dumps(event).encode() + b"\\n"
open(os.environ["SCRATCH"] + "/up-" + os.environ["LOKI_TASK_ID"], "w")
while True:
    if select.select([0], [], [], max(due - time.time(), 0) if rate else None)[0]:
        if os.read(0, 1 << 20) and os.environ["LOKI_TASK_ID"] == "t0":
            print(time.time(), file=open(os.environ["SCRATCH"] + "/heard", "w"), flush=True)
    else:
        os.write(1, line)
        due += 1 / rate
'
"""


def train(bad):
    """With `bad`, the check is red on the first try of one task in the middle."""
    jobs = independent([1] * 12)
    check = "sleep 1" + ('; [ "$LOKI_TASK_ID.$LOKI_ATTEMPT" != t5.1 ]' if bad else "")
    with repository() as project:
        argv = ["loki", "start", task_file(project, jobs), "--no-review", "--merge", "-j", "12", "--check", check]
        seconds = timed(project, argv)
        require_merged(project, jobs)
        status, tasks = project.client.status(), project.client.tasks()
    others = max(task.completed_at for task in tasks if task.id != "t5") - status.session.started_at
    return others.total_seconds() if bad else seconds


def many(count):
    """Seconds of development per task, and the supervisor's peak memory, and the prompts of the 50th and the last."""
    jobs, peak = independent([0] * count), 0
    with repository() as project:
        project.client.start(task_file(project, jobs), options=LocalOptions(review=False, merge=True))
        supervisor = psutil.Process(project.client.status().session.pid)
        with suppress(psutil.Error):
            while rss := supervisor.memory_info().rss:
                peak = max(peak, rss)
                time.sleep(0.05)
        phase = project.client.wait().phases[2]
        require_merged(project, jobs)
        prompts = [project.client.task(f"t{n}").history[0].prompt_chars for n in (49, count - 1)]
    return (phase.ended_at - phase.started_at).total_seconds() / count, peak, *prompts


def start_talkers(project, count, rate):
    project.setenv(RATE=str(rate))
    project.client.start(task_file(project, independent([0] * count)), options=LocalOptions(jobs=count))
    project.marked(*(f"up-t{n}" for n in range(count)))
    time.sleep(1)
    return psutil.Process(project.client.status().session.pid)


def crowd(rate, runs):
    """The supervisor's memory, and the time of three commands, beside 64 agents."""
    with repository(agent=TALKER) as project:
        supervisor = start_talkers(project, 64, rate)

        def pause():
            seconds = timed(project, ["loki", "pause"])
            project.client.resume()
            time.sleep(0.5)
            return seconds

        times = {
            "inject": median_of(runs, lambda: timed(project, ["loki", "inject", "go on"])),
            "pause": median_of(runs, pause),
            "status": median_of(runs, lambda: timed(project, ["loki", "status", "--json"])),
        }
        return supervisor.memory_info().rss, times


def reactions(runs):
    """Seconds from a note being stored to an agent's stdin, and for `pause` and `stop` to be through."""
    with repository(agent=TALKER) as project:
        start_talkers(project, 4, 0)
        client, heard = project.client, project.scratch / "heard"

        def note():
            heard.unlink()
            client.inject("go on")
            arrived = float(until(lambda: heard.exists() and heard.read_text()))
            path = next((project.home / "loki").glob("repos/*/*/conversation.jsonl"))
            return (
                arrived - datetime.fromisoformat(json.loads(path.read_text().splitlines()[-1])["timestamp"]).timestamp()
            )

        def pause():
            seconds = seconds_of(client.pause)
            client.resume()
            return seconds

        return median_of(runs, note), median_of(runs, pause), timed(project, ["loki", "stop"])


def at_rest(seconds=10):
    """With one silent agent: Loki's own memory, and the share of a core of the supervisor and of a watcher."""
    with repository(agent=TALKER) as project:
        supervisor = start_talkers(project, 1, 0)
        memory = sum(process.memory_info().rss for process in (supervisor, supervisor.parent()))
        screen, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        with project.popen("status", "--watch", env=project.env | {"TERM": "xterm"}, **streams) as watcher:
            threading.Thread(target=_drain, args=(screen,), daemon=True).start()
            time.sleep(2)
            both = (supervisor, psutil.Process(watcher.pid))
            before = [sum(process.cpu_times()[:2]) for process in both]
            time.sleep(seconds)
            shares = [(sum(process.cpu_times()[:2]) - was) / seconds for process, was in zip(both, before, strict=True)]
            watcher.terminate()
        os.close(terminal)
    return memory, *shares


def _drain(screen):
    with suppress(OSError):
        while os.read(screen, 65536):
            pass


def run(wanted, runs):
    header("Measure", "Result")
    if wanted("train"):
        row("12 tasks of 1 s, 12 workers, a 1 s check", f"{median_of(runs, lambda: train(False)):.2f} s")
        row(
            "the same with one red check: until the other 11 have landed",
            f"{median_of(runs, lambda: train(True)):.2f} s",
        )
    if wanted("many"):
        small, large = (
            [*map(statistics.median, zip(*(many(count) for _ in range(runs)), strict=True))] for count in (100, 1000)
        )
        row("time per task, 100 and 1,000 tasks", _pair(small[0] * 1000, large[0] * 1000, "ms"))
        row("supervisor's memory, 100 and 1,000 tasks", _pair(small[1] / 1e6, large[1] / 1e6, "MB"))
        row("prompt of task 50 and of task 1,000", _pair(large[2], large[3], "characters").replace(".0 ", " "))
    if wanted("crowd"):
        (_, idle), (memory, busy) = crowd(0, runs * 3), crowd(100, runs * 3)
        row("supervisor's memory, 64 agents at 100 events a second", f"{memory / 1e6:.0f} MB")
        for command in idle:
            row(
                f"`{command}` beside 64 agents, silent and printing",
                _pair(idle[command] * 1000, busy[command] * 1000, "ms"),
            )
    if wanted("reactions"):
        note, pause, stop = reactions(runs * 5)
        row("from a note being stored to the agent's stdin", f"{note * 1000:.1f} ms")
        row("`Client.pause`, until 4 agents are frozen", f"{pause * 1000:.0f} ms")
        row("`loki stop`, 4 agents", f"{stop * 1000:.0f} ms")
    if wanted("rest"):
        memory, supervisor, watcher = at_rest()
        row("all of Loki's processes, one worker, detached", f"{memory / 1e6:.0f} MB")
        row("share of a core: a waiting supervisor; `status --watch`", f"{supervisor:.1%}; {watcher:.1%}")


def _pair(first, second, unit):
    return f"{first:.1f} and {second:.1f} {unit} ({second / first:.2f} times)"
