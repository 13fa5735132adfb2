"""Sessions that a release has really written, restored into a test's project.

`tests/store/formats/VERSION/sessions/` has two files for each. `NAME.tar.gz` holds the repository, its folder in the
state home (with the worktrees) and the task file. `NAME.shown.json` holds what that release showed of the session. In
both, `@FOLDER@` stands for the project's folder and `@SHELF@` for the name of its folder in the state home.
"""

import json
import os
import tarfile
from hashlib import sha256
from pathlib import Path

FORMATS = Path(__file__).parents[1] / "store" / "formats"


def shelf_name(project):
    """Format 1 keeps a repository's sessions in a folder named by a hash of its git folder's path."""
    return sha256(os.fsencode(project.root / ".git")).hexdigest()[:12]


def restore(project, name, version=1):
    """Unpack a stored session into an empty project, and return what its release showed of it."""

    def filled(text):
        return text.replace("@FOLDER@", str(project.folder)).replace("@SHELF@", shelf_name(project))

    sessions = FORMATS / str(version) / "sessions"
    with tarfile.open(sessions / f"{name}.tar.gz") as archive:
        for member in archive:
            path = project.folder / filled(member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                path.symlink_to(filled(member.linkname))
                continue
            if member.isdir():
                path.mkdir(exist_ok=True)
            else:
                content = os.fsdecode(archive.extractfile(member).read())
                path.write_bytes(os.fsencode(filled(content)))
            path.chmod(member.mode)
    return json.loads(filled((sessions / f"{name}.shown.json").read_text()))
