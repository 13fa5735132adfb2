"""Node and a pinned TypeScript, for the tests of the generated client."""

import shutil
import subprocess
from unittest import mock

from tests.kit import clis

TYPESCRIPT = clis.Pin("typescript", "5.9.3", needs_node=True)
NODE = shutil.which("node")  # read on import, before a fixture gives the test another PATH


def tsc(*args, cwd):
    """Compile with `--strict`. Skips the test without Node."""
    with mock.patch.dict(clis.PINS, tsc=TYPESCRIPT):
        folder = clis.bin_folder("tsc")
    command = [folder / "tsc", "--strict", *args]
    return subprocess.run(command, cwd=cwd, env={"PATH": str(folder)}, capture_output=True, text=True)
