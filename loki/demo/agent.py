"""The demo's agent. It plays `script.toml` as any plain command would work: prompt in, files and text out."""

import json
import os
import re
import sys
import time
import tomllib
from pathlib import Path

STEP_SECONDS = 0.8


def step(text: str) -> None:
    print(text, flush=True)
    time.sleep(STEP_SECONDS)


def main() -> None:
    script = tomllib.loads((Path(__file__).parent / "script.toml").read_text(encoding="utf-8"))
    prompt, role = sys.stdin.read(), os.environ["LOKI_ROLE"]
    if role == "planner":
        step("(scripted) read prd.md")
        step("(scripted) splitting the work")
        print(json.dumps(script["plan"]))
    elif role == "reviewer":
        step("(scripted) read the code and its tests")
        ids = re.findall(r"^- (\S+):", prompt.rpartition("<requirements>")[2], re.M)
        evidence = {id: script["evidence"].get(id, "The scripted reviewer passes it unread.") for id in ids}
        print(json.dumps({"requirements": [{"id": id, "met": True, "evidence": evidence[id]} for id in ids]}))
    elif turns := script["work"].get(os.environ["LOKI_TASK_ID"]):
        turn = turns[-1] if "<check_output>" in prompt else turns[0]
        step(f"(scripted) {turn['first']}")
        for name, text in turn["files"].items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
            step(f"(scripted) write {name}")
        print(turn["notes"])
    else:
        print("QUESTION: The demo's agent knows only its script. Will you skip this task, or use a real provider?")


if __name__ == "__main__":
    main()
