"""Runs tests again inside Linux namespaces."""

import os
import re
import subprocess
import sys
from pathlib import Path

_MARK = "LOKI_TESTS_INSIDE"
_ENV = dict(os.environ)  # read on import, before a fixture gives the test another HOME and PATH

IS_INSIDE = _MARK in _ENV


def unshare(*options):
    return ["unshare", *options] if os.getuid() == 0 else ["unshare", "--map-root-user", *options]


def run_inside(wrapper, target, basetemp):
    """Fail unless the tests of `target` pass when the command `wrapper` starts them."""
    again = [sys.executable, "-m", "pytest", "-n0", "-m", "", "-q", "--no-skips", target, f"--basetemp={basetemp}"]
    top = Path(__file__).parents[2]
    done = subprocess.run([*wrapper, *again], cwd=top, env={**_ENV, _MARK: "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and re.search(r"\d+ passed", done.stdout), done.stdout + done.stderr
