"""The agent of a replay, as a `custom` provider. Its one argument is the folder of its scripts.

The planner and the reviewer read only `roles.json`, which is the same for every replay of a library. The reviewer never
looks at the work: it says that everything is met, accepts every flagged change and every test left red, and gives the
same proofs each time. So whatever stops a wrong replay is something that Loki has run.
"""

import json
import os
import re
import sys
from pathlib import Path


def review(proofs, prompt):
    ids = re.findall(r"^- (\S+):", prompt.rpartition("<requirements>")[2], re.M)
    anything = {"met": True, "evidence": "README.rst"}
    return {"requirements": [{"id": id, **anything, **proofs.get(id, {})} for id in ids]}


def work(files):
    """A worker that has made a mistake sticks to it: it has nothing to offer a repair."""
    if files is None:
        return "NO CHANGE NEEDED: the code is right as it is."
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    return "Implemented everything."


def main():
    scripts = Path(sys.argv[1])
    prompt = sys.stdin.read()
    role = os.environ["LOKI_ROLE"]
    if role == "worker":
        print(work(json.loads((scripts / "work.json").read_text()).get(os.environ["LOKI_TASK_ID"])))
        return
    roles = json.loads((scripts / "roles.json").read_text())
    print(json.dumps(roles["plan"] if role == "planner" else review(roles["proofs"], prompt)))


if __name__ == "__main__":
    main()
