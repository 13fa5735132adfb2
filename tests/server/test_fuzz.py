"""Schemathesis finds no server error and no reply outside the OpenAPI document."""

import subprocess
import sys

import pytest

from loki.contract.operations import OPERATIONS

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CONFIG = """
[parameters]
"path.sessionId" = "latest"
"path.taskId" = "a"
"query.follow" = "false"
"""


@pytest.mark.slow
def test_schemathesis(server, project):
    project.run(["a"])
    (project.folder / "schemathesis.toml").write_text(CONFIG)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", f"--checks={CHECKS}"]
    command += ["-H", f"Authorization: Bearer {server.token}", "-H", "Loki-Experimental: true"]
    command += ["--seed=7", "--max-examples=4", "--phases=fuzzing", "--no-shrink", "--suppress-health-check=all"]
    done = subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Tested: {len(OPERATIONS)}" in done.stdout, done.stdout
