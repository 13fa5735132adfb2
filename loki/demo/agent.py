"""The demo's agent. It plays `script.toml` as any plain command would work: prompt in, files and text out."""

import json
import os
import re
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

STEP_SECONDS = 0.6
SCRIPT = Path(__file__).with_name("script.toml")

Script = dict[str, Any]


def step(text: str) -> None:
    print(f"(scripted) {text}", flush=True)
    time.sleep(STEP_SECONDS)


def plan(script: Script) -> None:
    step("read prd.md")
    step("splitting the work")
    print(json.dumps(script["plan"]))


def review(script: Script, prompt: str) -> None:
    step("read the code and its tests")
    asked = prompt.rpartition("<requirements>")[2]
    rulings = []
    for requirement in re.findall(r"^- (\S+):", asked, re.MULTILINE):
        if proof := script["proofs"].get(requirement):
            rulings.append({"id": requirement, "met": True, "evidence": "It looks right.", "proof": proof})
        else:
            rulings.append({"id": requirement, "met": None, "evidence": "The scripted reviewer has no proof for it."})
    print(json.dumps({"requirements": rulings}))


def work(script: Script, prompt: str) -> None:
    turns = script["work"].get(os.environ["LOKI_TASK_ID"])
    if not turns:
        print("QUESTION: The demo's agent knows only its script. Will you skip this task, or use a real provider?")
        return
    turn = turns[-1] if "<check_output>" in prompt else turns[0]
    step(turn["first"])
    for name, text in turn["files"].items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        step(f"write {name}")
    print(turn["notes"])


def main() -> None:
    script = tomllib.loads(SCRIPT.read_text(encoding="utf-8"))
    prompt = sys.stdin.read()
    match os.environ["LOKI_ROLE"]:
        case "planner":
            plan(script)
        case "reviewer":
            review(script, prompt)
        case _:
            work(script, prompt)


if __name__ == "__main__":
    main()
