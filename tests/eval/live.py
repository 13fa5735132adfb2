"""Has a real model rebuild a library: once through Loki, and once through the provider's CLI alone."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.eval.libraries import CHECK, write

_PROMPT = f"Build what prd.md asks for. `{CHECK}` runs the tests."
# Like Loki's workers, the CLI may edit files and run commands without asking.
_ALONE = {
    "claude": ["-p", _PROMPT, "--output-format=json", "--permission-mode=acceptEdits", "--allowedTools=Bash"],
    "codex": ["exec", "--json", "--sandbox=workspace-write", _PROMPT],
    "gemini": ["-p", _PROMPT, "--output-format=json", "--skip-trust", "--approval-mode=yolo"],
}
PROVIDERS = list(_ALONE)


@dataclass(frozen=True)
class Attempt:
    code: int
    passed: int
    tokens: int
    seconds: float


def with_loki(exercise, provider, folder, env):
    _check_out(exercise, folder, env)
    loki = [sys.executable, "-m", "loki"]
    done, seconds = _timed([*loki, "start", "prd.md", "--provider", provider, "--check", CHECK], folder, env)
    shown = subprocess.run([*loki, "status", "--json"], cwd=folder, env=env, capture_output=True)
    if shown.returncode:
        raise SystemExit(f"Loki did not start:\n{done.stdout}")
    status = json.loads(shown.stdout)
    subprocess.run(["git", "checkout", "-q", "--detach", status["session"]["branch"]], cwd=folder, env=env, check=True)
    tokens = sum(status["usage"][kind] for kind in ("inputTokens", "cachedTokens", "outputTokens"))
    return Attempt(done.returncode, _score(exercise, folder), tokens, seconds)


def alone(exercise, provider, folder, env):
    _check_out(exercise, folder, env)
    done, seconds = _timed([provider, *_ALONE[provider]], folder, env)
    if done.returncode:
        raise SystemExit(f"{provider} ended with exit code {done.returncode}:\n{done.stdout}")
    return Attempt(done.returncode, _score(exercise, folder), _tokens(provider, done.stdout), seconds)


def _tokens(provider, output):
    """Input, cached input and output together, as for Loki."""
    if provider == "claude":
        kinds = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
        return sum(model[kind] for model in json.loads(output)["modelUsage"].values() for kind in kinds)
    if provider == "gemini":
        return sum(model["tokens"]["total"] for model in json.loads(output)["stats"]["models"].values())
    turns = [event["usage"] for event in map(json.loads, output.splitlines()) if event["type"] == "turn.completed"]
    return sum(turn["input_tokens"] + turn["output_tokens"] for turn in turns)


def _check_out(exercise, folder, env):
    """The history holds only the exercise, so the solution cannot be read from it."""
    write(folder, exercise.start)
    author = ["-c", "user.name=Eval", "-c", "user.email=eval@example.com"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *arguments], cwd=folder, env=env, check=True)


def _timed(command, folder, env):
    began = time.monotonic()
    done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    return done, time.monotonic() - began


def _score(exercise, folder):
    return exercise.score({str(path.relative_to(folder)): path.read_text() for path in folder.glob("[!.]*/**/*.py")})
