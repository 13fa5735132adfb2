import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from loki import Client, __version__
from loki.cli.flags import Flags
from tests.cli.conftest import HELD, PIPES


def test_from_start_to_merge(project, loki):
    spec = project.task_file(["a", {"id": "b", "dependsOn": ["a"], "title": "[red]Two[/red] \x1b[31mparts"}])
    dry = loki("start", spec, "--dry-run", "--check", "true", "--budget", "$5", "--merge", "-j", "2")
    assert "--jobs 2 --budget '$5' --merge" in dry.stdout
    assert "a → b" in dry.stdout and "true (from the command line)" in dry.stdout
    assert loki("list", "--json").json == []

    run = loki("start", spec, "--no-review")
    assert run.returncode == 0 and "\x1b" not in run.stdout
    assert re.search(r"^\d\d:\d\d:\d\d b: started: \[red\]Two\[/red\] parts$", run.stdout, re.M)
    assert "2 of 2 tasks landed" in run.stdout and "unchecked" in run.stdout and "loki merge" in run.stdout
    assert "Wrote a.txt" not in run.stdout

    session = loki("status", "--json").json["session"]["id"]
    assert "cost unknown" in loki("status").stdout
    assert [task["id"] for task in loki("tasks", "--json", "--status", "completed").json] == ["a", "b"]
    assert loki("tasks", "b", "--json").json["commit"] in loki("tasks", "b").stdout
    assert "Wrote a.txt" in loki("logs", "a").stdout
    assert len(loki("logs", "-n", "1", "--json").json) == 1
    assert json.loads(loki("events", "-n", "1").stdout)["type"] == "session:completed"
    assert len(loki("events", "--type", "task:completed").stdout.splitlines()) == 2
    assert loki("status", "--watch", "--json").json["session"]["status"] == "completed"
    assert "## Timeline" in loki("report", "--markdown").stdout
    assert f"loki merge -s {session}" in loki("report", "-s", session[:4]).stdout
    assert "tokens" in loki("context").stdout.splitlines()[-1]
    assert session in loki("list", "--all").stdout
    assert [len(loki("--json", "list", "-s", prefix).json) for prefix in (session[:3], "zz")] == [1, 0]
    assert "2 files changed" in loki("diff", "--stat").stdout
    assert loki("wait").returncode == 0

    follow_up = loki("prompt", "- add more", "--json", "--verbose")
    assert follow_up.json["tasks"]["completed"] == 3 and "Wrote prompt" in follow_up.stderr
    assert loki("merge").returncode == 0 and (project.root / "b.txt").exists()
    assert "loki merge" not in loki("report").stdout
    assert loki("reset", "--json").json["sessionId"] == session
    assert loki("clean", "--json").json["cleaned"] == [session]
    assert "no log" in loki("logs", "a", "-s", session).stderr


def test_a_failed_task_says_why_and_where_its_work_is(project, loki):
    spec = project.task_file(
        [{"id": "a", "check": "printf 'a.py ..s [ 50%%]\\n'; echo the widget is upside down; false"}]
    )
    run = loki("start", spec, "--no-review", "--attempts", "1")
    session = project.client.status().session
    assert run.returncode == 1 and session.reason.splitlines()[0] in run.stdout and session.next_step in run.stdout

    detail = loki("tasks", "a").stdout
    assert re.search("^ +the widget is upside down$", detail, re.M) and "50%]" not in detail.replace("%%", "")
    assert "+a" in project.git(*re.search(r"git (show \S+)", detail)[1].split())

    assert loki("retry", "a", "--check", "true").returncode == 0
    assert loki("resume", "--json").json["session"]["status"] == "completed"


def test_the_advice_on_an_ended_session_follows_what_is_left(project, loki):
    project.agent("[ $name != ask ] || echo 'QUESTION: Which?'")
    step = project.run(["a-long-name", "ask"], attempts=1).session.next_step
    assert "inject --task ask" in step and "loki skip a-long-name" in step
    assert loki("skip", "a-lo").returncode == 3 and loki("skip", "a-lo…").returncode == 0
    assert loki("status").stdout.splitlines()[-1].startswith("Answer with")
    loki("inject", "--task", "ask", "That one")
    assert loki("status").stdout.splitlines()[-1] == "Run `loki resume` to go on."
    assert "`task`?" in loki("events", "--type", "tsak").stderr


def test_steering_a_detached_session(project, loki):
    project.agent(HELD)
    started = loki("start", project.task_file(["a", "b"]), "--no-review", "-d", "-j", "1", "--json")
    assert started.json["sessionId"] and "task file" in started.stderr
    project.marked("a")
    texts = ["- fix this", "-s is wrong", "--color=always is too", "-1"]
    for text in texts:
        assert loki("inject", text, "--json").json["note"]["text"] == text
    assert loki("inject", "--", "--json").stdout.startswith("Stored")
    assert "queued: a" in loki("status").stdout
    assert loki("pause", "--json").json["status"] == "paused"
    assert "‖ frozen" in loki("status").stdout and "Nothing has landed" in loki("diff").stderr
    with project.popen("wait", **PIPES) as waiting:
        assert "paused" in waiting.stderr.readline()
        waiting.terminate()
    assert loki("resume").stdout.startswith("Resumed")
    assert loki("prompt", "more", "-d", "--json").json["launched"] is False
    assert loki("skip", "b").returncode == 0
    assert loki("stop", "--json").json["status"] == "stopped"
    assert loki("wait", "--json").returncode == 130


def test_a_piped_diff_is_a_faithful_patch(project):
    project.agent(r"printf '\033[31m[red]\r\nno newline' > odd.txt")
    project.run(["a"])
    with project.popen("diff", stdout=subprocess.PIPE, text=False) as diff:
        subprocess.run(["git", "apply"], stdin=diff.stdout, cwd=project.root, check=True, capture_output=True)
    assert (project.root / "odd.txt").read_bytes() == b"\x1b[31m[red]\r\nno newline"


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["stauts"], 2, "Did you mean `loki status`?"),
        (["start", "--jbos", "2"], 2, "--jobs"),
        (["start", "-j", "0"], 2, "`--jobs`"),
        (["start", "--max-tokens", "0"], 2, "`--max-tokens`"),
        (["start", "--check", " "], 2, "`--check`"),
        (["start", "--budget", "nan"], 2, "`--budget`"),
        (["start", "--timeout", "soon"], 2, "`--timeout`: expected seconds or a duration"),
        (["start", "-p", "cluade"], 2, "Did you mean `claude`?"),
        (["start", "-pcodx"], 2, "Did you mean `codex`?"),
        (["schema", "jsno", "-o", "x"], 2, "`LANGUAGE` cannot be `jsno`."),
        (["start", "--fallback", "codx"], 2, "`--fallback` cannot be `codx`."),
        (["tasks", "--status", "faild"], 2, "Did you mean `failed`?"),
        (["run", "prd.md"], 2, "`loki start prd.md"),
        (["prd.md"], 2, "`loki start prd.md"),
        (["continue"], 2, "`loki resume"),
        (["status", "ab12"], 2, "goes after `-s`"),
        (["schema", "-o", "x"], 2, "json, ts"),
        (["ps"], 2, "`loki status"),
        (["start", "-s", "abc"], 2, "loki resume -s"),
        (["resume", "--new"], 2, "--new"),
        (["start", "--plan", "--import"], 2, "contradict"),
        (["start", "caf\udce9.md"], 2, "cannot be read"),
        (["inject", "use", "Postgres"], 2, "one quoted argument"),
        (["skip"], 2, "TASK"),
        (["logs", "-n", "-1"], 2, "--tail"),
        (["status"], 3, "loki start"),
    ],
)
def test_an_error_has_a_cause_a_next_step_and_a_json_form(loki, args, code, said):
    text, as_json = loki(*args), loki(*args, "--json")
    assert (text.returncode, as_json.returncode, text.stdout) == (code, code, "")
    assert said in text.stderr and "next:" in text.stderr
    assert said in as_json.json["error"] and as_json.json["details"]["nextStep"]


def test_a_bug_goes_to_a_log_without_secrets(project, loki, monkeypatch):
    project.setenv(SERVICE_TOKEN="hunter2hunter2")
    monkeypatch.setattr(Client, "status", lambda *_: {}["hunter2hunter2"])
    done = loki("status", "--json")
    assert (done.returncode, done.json["code"], done.stderr) == (70, "INTERNAL_ERROR", "")
    log = Path(re.search(r"/\S+\.log", done.json["error"])[0]).read_text()
    assert "Traceback" in log and "[secret:SERVICE_TOKEN]" in log and "hunter2" not in log


def test_flags_become_options():
    assert Flags().options().model_dump(exclude_defaults=True) == {}
    options = Flags(budget="$5", timeout="90m", no_review=True, no_sandbox=True, import_=True, checks=["make"]).options(
        replan=True
    )
    expected = {
        "timeout": 5400,
        "budget": 5,
        "review": False,
        "sandbox": False,
        "mode": "import",
        "checks": ["make"],
        "replan": True,
    }
    assert options.model_dump(exclude_defaults=True) == expected


def test_init_overwrites_nothing(project, loki):
    project.write({"go.mod": "module x\n", "PRD.md": "mine"})
    assert loki("init", "--json").json["written"] == ["loki.toml"]
    assert tomllib.loads((project.root / "loki.toml").read_text())["checks"] == ["go test ./..."]
    project.write({"loki.toml": "jobs = 2\n"})
    (project.root / "PRD.md").unlink()
    assert loki("init", "--json").json["written"] == ["prd.md"]
    assert (project.root / "loki.toml").read_text() == "jobs = 2\n"


def test_plan_writes_a_file_that_start_reads(project, loki):
    assert loki("plan", project.task_file(["a"]), "-o", "out.yaml").returncode == 0
    assert [task["id"] for task in loki("start", "out.yaml", "--dry-run", "--json").json["tasks"]] == ["a"]


def test_health_exits_4_when_nothing_can_work(project, loki):
    (project.home / "loki/config.toml").unlink()
    done = loki("health", "-s", "abc")
    assert done.returncode == 4 and "✗ claude" in done.stdout and "npm install" in done.stdout


def test_help_and_version(loki):
    assert loki("--version").stdout == f"loki {__version__}\n"
    assert loki().stdout.split("Everyday")[1].split()[0] == "start"
    assert "$ loki" not in (page := loki("skip", "--help").stdout) and "loki skip docs" in page


def test_native_windows_gets_one_line(project):
    program = "import os, loki.__main__ as m; os.name = 'nt'; m.main()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 2 and "WSL" in done.stderr and done.stderr.count("\n") == 1


def test_resume_and_prompt_have_a_dry_run_that_changes_nothing(project, loki):
    def would(*args):
        shown = loki(*args, "--dry-run", "--json").json
        return shown["mode"], [task["id"] for task in shown["tasks"]], shown["alreadyDone"], shown["checks"]

    def stored():
        return {path: path.read_bytes() for path in project.home.glob("loki/repos/*/*/*") if path.is_file()}

    assert would("prompt", "say hello") == ("import", ["prompt-1"], 0, [])
    assert would("prompt", "say hello", "--plan")[:2] == ("plan", []) and not project.client.sessions()
    tasks = ["a", {"id": "b", "check": "false"}, {"id": "c", "dependsOn": ["b"]}]
    project.run(tasks, attempts=1, checks=["true"])
    before = stored()
    assert before
    assert would("resume") == ("import", ["b", "c"], 1, ["true"])
    assert would("prompt", "more", "--check", "make") == ("import", ["prompt-1"], 1, ["make"])
    project.task_file(["a", "new"])
    assert "added new; changed nothing; dropped b, c" in loki("resume", "--replan", "--dry-run").stdout
    assert would("resume", "--replan", "--plan")[0] == "plan"
    assert "--replan" in loki("resume", "--plan").stderr
    assert "no command to run" in loki("resume", "--deploy", "--dry-run").stderr
    assert "would stay failed: b" in loki("prompt", "more", "--dry-run").stdout
    assert "call the planner" in loki("resume", "--replan", "--plan", "--dry-run").stdout
    assert stored() == before


def test_a_dry_run_on_a_live_session_is_refused_where_the_real_one_would_be(project, loki):
    project.agent(HELD)
    project.start(["twin-1-a", "twin-2-a"])
    assert "running already" in loki("resume", "--dry-run").stderr
    assert loki("prompt", "more", "--dry-run", "-j", "2").stderr == loki("prompt", "more", "-j", "2").stderr != ""
    project.client.pause()
    assert loki("resume", "--dry-run").returncode == loki("prompt", "more", "--dry-run").returncode == 0
    assert project.client.status().session.status == "paused" and len(project.client.tasks()) == 2
    assert "fits twin-1-a, twin-2-a" in loki("tasks", "tw…-a").stderr
    assert "twin-2-a" in loki("tasks", "...n-2...").stdout and "has no task" in loki("skip", "...").stderr
