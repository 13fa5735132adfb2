"""The scripted reviewer of `project.reviewer`: one verdict for all the items in its prompt."""

import json
import re
import subprocess
import sys
from pathlib import Path


def items(prompt):
    listed = prompt.rpartition("\n<requirements>\n")[2].partition("</requirements>")[0]
    return re.findall(r"^- ([^:\n]*):", listed, re.M)


def main(prompt, met, proof):
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    verdict = {"met": met == "true", "evidence": "Seen at work."}
    if verdict["met"]:
        verdict["proof"] = proof or f"git merge-base --is-ancestor {head} HEAD"
    print(json.dumps({"requirements": [{"id": id, **verdict} for id in items(Path(prompt).read_text())]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
