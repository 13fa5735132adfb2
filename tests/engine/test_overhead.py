"""What the benchmarks depend on, counted rather than timed."""

import shutil
import subprocess
import sys

MOST_GIT_CALLS_FOR_A_TASK = 10


def test_the_first_agent_does_not_wait_for_slow_libraries():
    script = """if True:
        import sys, loki.supervisor.supervisor, loki.providers.claude.adapter, loki.providers.codex.adapter
        print(sorted({"genai_prices", "yaml", "dotenv", "rich", "typer"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_task_starts_git_only_a_few_times(project):
    log = project.scratch / "git-calls"
    (project.bin / "git").write_text(f'#!/bin/sh\necho >> "{log}"\nexec "{shutil.which("git")}" "$@"\n')
    (project.bin / "git").chmod(0o755)

    def calls(tasks):
        log.write_text("")
        assert project.run([f"t{number}" for number in range(tasks)], jobs=1, new=True).session.exit_code == 0
        return len(log.read_text())

    assert 0 < calls(7) - calls(2) <= 5 * MOST_GIT_CALLS_FOR_A_TASK
