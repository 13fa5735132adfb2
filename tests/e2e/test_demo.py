import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_the_demo_builds_a_working_program_whatever_the_users_settings(empty):
    empty.configure('provider = "claude"\nbudget = 1\nreviewer = "codex"')
    done = empty.loki("demo", "built")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the agent is scripted" in done.stdout and "failed with exit code 1" in done.stdout
    assert done.stdout.count("`the proof of R2` failed") == 1 and "4 requirements: 4 proved" in done.stdout
    run = [sys.executable, "-m", "wordstat", "prd.md"]
    assert "minutes to read: 1" in subprocess.check_output(run, cwd=empty.root / "built", text=True)
    assert empty.loki("demo", "built").returncode == 2
