"""The first line that a node's process writes. It is plain text, so that any two versions understand each other."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import loki

OPENING = "loki-node "


@cache
def version() -> str:
    """Name this very code. Two installs from a git URL may differ though their version numbers are the same."""
    package = Path(loki.__file__).parent
    digest = sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{loki.__version__}+{digest.hexdigest()[:8]}"
