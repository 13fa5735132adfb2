"""Each real CLI can show its model a picture of the spec, which lies outside the worktree."""

import json
import re

import pytest

from tests.kit.standin import StandIn, answer, call, say
from tests.spec.samples import PNG_BASE64

VIEWERS = {
    "claude": ("Read", "file_path"),
    "codex": ("view_image", "path"),
    "gemini": ("read_file", "file_path"),
}


@pytest.mark.slow
@pytest.mark.parametrize("provider", VIEWERS)
def test_the_planner_and_a_worker_see_the_picture(project, provider):
    tool, argument = VIEWERS[provider]
    seen = {}

    def script(request):
        if not request.replies:
            return call(tool, **{argument: re.search(r"^- (/.*\.png)$", request.text, re.M)[1]})
        is_worker = "<task>" in request.text
        seen[is_worker] = "image/png" in json.dumps(request.body)
        if is_worker:
            return say("NO CHANGE NEEDED: it looks like that")
        task = {"id": "a", "title": "Draw", "description": "", "dependsOn": [], "estimate": 5, "check": None}
        return answer({"requirements": [], "tasks": [task], "setup": None, "checks": []})

    project.write({"prd.md": f"Draw ![](data:image/png;base64,{PNG_BASE64})"})
    with StandIn(script) as model:
        project.use(model, provider)
        done = project.loki("start", "--no-review", "--provider", provider)
    assert seen == {False: True, True: True}, done.stdout + done.stderr
