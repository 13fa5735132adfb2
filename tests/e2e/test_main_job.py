"""From a prose PRD to merged, working code, through the real `claude` and the real `loki` command."""

import re
import subprocess
import sys
import threading

import pytest

from tests.kit.project import until
from tests.kit.reviewer import items
from tests.kit.standin import StandIn, answer, say, shell, write

PRD = "# Calculator\n\nA command that adds, subtracts and multiplies two numbers: `python -m calc add 2 3` prints 5.\n"
CHECK = "python -m unittest discover -s tests -t ."
SIX_AND_THREE = {"add": 9, "sub": 3, "mul": 18}
MAIN = "import sys\nimport calc\nprint(getattr(calc, sys.argv[1])(*map(int, sys.argv[2:])))\n"

PLAN = {
    "requirements": [{"id": "R1", "text": "It calculates.", "tasks": ["add", "sub", "mul", "cli"]}],
    "tasks": [
        {"id": "scaffold", "title": "Lay out the package"},
        {"id": "add", "title": "Add", "dependsOn": ["scaffold"]},
        {"id": "sub", "title": "Subtract", "dependsOn": ["scaffold"]},
        {"id": "mul", "title": "Multiply", "dependsOn": ["add", "sub"], "check": "python -m unittest tests.test_mul"},
        {"id": "cli", "title": "The command", "dependsOn": ["mul"]},
    ],
    "checks": [CHECK],
}


def unit_test(name, expression):
    body = f"import unittest\nimport calc\nclass T(unittest.TestCase):\n    def test(self): assert {expression}\n"
    return write(f"tests/test_{name}.py", body)


def operation(name, sign):
    return [
        write(f"calc/{name}_op.py", f"def {name}(a, b): return a {sign} b\n"),
        unit_test(name, f"calc.{name}(6, 3) == {SIX_AND_THREE[name]}"),
        shell(f"echo 'from calc.{name}_op import {name}' >> calc/__init__.py"),
        shell(f"echo 'NEWEST = {name}' >> calc/__init__.py"),  # two that only added would need no agent
    ]


class Model:
    """Plays a planner whose first plan has a cycle, and workers that conflict and make a mistake."""

    def __init__(self, scratch):
        self.together = threading.Barrier(2, timeout=60)
        self.steps = {
            "scaffold": [shell("mkdir calc tests; touch calc/__init__.py tests/__init__.py"), unit_test("it", "calc")],
            "add": operation("add", "+"),
            "sub": operation("sub", "-"),
            "mul": operation("mul", "+"),
            "cli": [
                shell(f"touch {scratch}/mid-task; until [ -e {scratch}/noted ]; do sleep 0.05; done"),
                write("calc/__main__.py", MAIN),
            ],
        }

    def __call__(self, request):
        if "You are planning" in request.text:
            cycle = {"tasks": [{"id": "a", "title": "A", "dependsOn": ["a"]}]}
            return answer(PLAN if "form a cycle" in request.latest else cycle)
        if "You are reviewing" in request.text:
            ids = items(request.text)
            return answer(
                {
                    "requirements": [
                        {
                            "id": id,
                            "met": True,
                            "evidence": "calc/",
                            "proof": "python -c 'from calc import add, mul, sub'",
                        }
                        for id in ids
                    ]
                }
            )
        task = re.search(r"<task>\nTask (\S+):", request.text)[1]
        if task == "apply-1":
            return say("NO CHANGE NEEDED: nothing that has landed prints.")
        if task in ("add", "sub") and not request.replies:
            self.together.wait()
        if "merge conflict" in request.latest:
            return shell("sed -i '/^[<=>]/d' calc/__init__.py")
        if "a check failed" in request.latest:
            return write("calc/mul_op.py", "def mul(a, b): return a * b\n")
        steps = self.steps[task]
        return steps[request.replies] if request.replies < len(steps) else say(f"Built {task}.")


@pytest.mark.exhaustive
@pytest.mark.parametrize("existing", [False, True], ids=["new folder", "existing repository"])
def test_a_prd_becomes_checked_commits(empty, existing):
    project, private = empty, {}
    if existing:
        project.commit({"notes.md": "committed\n"})
        private = {"notes.md": "edited, not committed\n", ".env": "TOKEN=mine\n"}
    project.write({"prd.md": PRD, **private})
    with StandIn(Model(project.scratch)) as model:
        project.use(model, "claude")
        start = project.popen("start", "prd.md", stdout=subprocess.PIPE)
        until(lambda: (project.scratch / "mid-task").exists() or start.poll() is not None, 90)
        assert project.loki("inject", "Keep the output to one line").returncode == 0
        project.mark("noted")
        output = start.communicate()[0]
    assert start.returncode == 0, output

    steered = [request for request in model.requests if "Task cli:" in request.text]
    assert "one line" not in steered[0].text and "Keep the output to one line" in steered[1].latest
    assert len({request.conversation for request in model.requests if "Task mul:" in request.text}) == 1
    tasks = {task["id"]: task for task in project.loki("tasks", "--json").json}
    outcomes = {id: [attempt["outcome"] for attempt in task["history"]] for id, task in tasks.items()}
    assert outcomes["mul"] == ["check-failed", "landed"]
    assert sorted([outcomes["add"], outcomes["sub"]]) == [["conflict", "landed"], ["landed"]]
    status = project.loki("status", "--json").json
    assert status["notes"][0]["receipts"]["cli"] == "delivered" and status["usage"]["costUsd"] > 0
    assert not (project.root / "calc").exists() and ".env" not in project.files()
    assert not existing or project.show("notes.md") == "committed"

    assert project.loki("merge").returncode == 0
    assert {name: (project.root / name).read_text() for name in private} == private
    how = {"cwd": project.root, "env": project.env, "text": True}
    assert subprocess.check_output([sys.executable, "-m", "calc", "mul", "6", "7"], **how) == "42\n"
    assert subprocess.run(CHECK, shell=True, **how).returncode == 0
    until(lambda: not project.processes())
