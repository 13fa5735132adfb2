"""A git folder for `setup` alone. It shows the real history, and takes the hooks and settings that setup installs."""

import os
import shutil
from pathlib import Path

from loki.files import remove
from loki.repository.git import Git

_SHARED = ("objects", "refs", "packed-refs", "reftable", "shallow", "info")


def prepare(folder: Path, git_dir: Path, worktree: Path, commit: str, index: Path) -> Path:
    (folder / "hooks").mkdir(parents=True, exist_ok=True)
    for name in ("HEAD", "index", "config", *_SHARED):
        remove(folder / name)
    for name in _SHARED:
        if os.path.lexists(git_dir / name):
            (folder / name).symlink_to(git_dir / name)
    (folder / "HEAD").write_text(f"{commit}\n")
    shutil.copy2(index, folder / "index")
    shutil.copyfile(git_dir / "config", folder / "config")
    for setting in (("core.bare", "false"), ("core.worktree", str(worktree))):
        Git(Path("/"))("config", "--file", str(folder / "config"), "--replace-all", *setting)
    return folder
