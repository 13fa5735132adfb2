"""The released Loki, from this repository's history, for measuring beside the present one."""

import compileall
import subprocess
import tempfile
from functools import cache

from tests.pages import ROOT

COMMIT = "270daad"
_FOLDER = tempfile.TemporaryDirectory(prefix="loki-released-")


@cache
def environment():
    """The variables with which `loki` is the released one."""
    archive = subprocess.run(["git", "archive", COMMIT, "loki"], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "x", "-C", _FOLDER.name], input=archive, check=True)
    compileall.compile_dir(_FOLDER.name, quiet=1)  # as an install does
    return {"PYTHONPATH": _FOLDER.name}
