"""Runs one replay through the real `loki start`, on a machine of its own with no account."""

import json
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.eval import agent
from tests.eval.libraries import CHECK, requirement, write
from tests.kit.project import Project, replaced_environment


@dataclass(frozen=True)
class Ending:
    code: int
    reason: str
    reviewed: bool
    """Whether the work got past the checks, as far as the reviewer."""
    passed: int
    seconds: float


def run(exercise, replay, folder, tools, review=True):
    with replaced_environment(Project(folder, tools)) as project:
        project.commit(exercise.start)
        write(project.scratch / "all-tests", exercise.all_tests)
        work = {_task_id(path): files for path, files in replay.work.items()}
        scripts = {"roles.json": _roles(exercise, project.scratch / "all-tests"), "work.json": work}
        write(project.scratch, {name: json.dumps(script) for name, script in scripts.items()})
        write(project.scratch, {"agent.py": Path(agent.__file__).read_text()})
        command = shlex.join([sys.executable, "-IS", str(project.scratch / "agent.py"), str(project.scratch)])
        project.agent(f'{command} < "$PROMPT"')
        began = time.monotonic()
        with project.popen("start", "prd.md", *([] if review else ["--no-review"]), stdout=subprocess.DEVNULL) as loki:
            code = loki.wait()
        seconds = time.monotonic() - began
        session = project.client.status().session
        result = {path: project.show(path) for path in exercise.modules}
        passed = exercise.score({**exercise.start, **result})
        return Ending(code, session.reason or "", bool(project.prompts("reviewer")), passed, seconds)


def _roles(exercise, all_tests):
    """A requirement's proof runs the library's own tests of that module, half of which the workers do not have."""
    plan = {"checks": [CHECK], "requirements": [], "tasks": []}
    proofs = {}
    for number, (path, tests) in enumerate(exercise.modules.items(), 1):
        plan["tasks"].append({"id": _task_id(path), "title": f"Implement {path}"})
        plan["requirements"].append({"id": f"R{number}", "text": requirement(path), "tasks": [_task_id(path)]})
        proof = f"cp -R {shlex.quote(str(all_tests))}/. . && {CHECK} {tests}"
        proofs[f"R{number}"] = {"evidence": path, "proof": proof}
    return {"plan": plan, "proofs": proofs}


def _task_id(path):
    return Path(path).stem.strip("_")
